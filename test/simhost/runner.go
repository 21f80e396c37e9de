package simhost

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// TrustBundle is where the simulated update-ca-certificates gathers the host's anchors.
const TrustBundle = "/etc/ssl/certs/ca-certificates.crt"

// runner plays the host's programs.
type runner struct{ *Host }

func (runner) Live() error { return nil }

func (r runner) Run(ctx context.Context, program string, args ...string) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	line := strings.Join(append([]string{path.Base(program)}, args...), " ")
	r.commands = append(r.commands, line)
	if err := r.failing[line]; err != nil {
		return nil, err
	}
	switch line {
	case "systemctl reboot":
		if !r.stopping {
			r.stopping = true
			r.rebootRequested <- struct{}{}
		}
		return nil, nil
	case "systemctl is-system-running":
		if r.stopping {
			return []byte("stopping\n"), errors.New("exit status 1")
		}
		return []byte("running\n"), nil
	case "update-ca-certificates --fresh":
		return nil, r.bundleAnchors()
	default:
		return nil, fmt.Errorf("%q is not simulated", line)
	}
}

func (r runner) bundleAnchors() error {
	var bundle []byte
	err := filepath.WalkDir(r.Path("/usr/local/share/ca-certificates"), func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || path.Ext(name) != ".crt" {
			return err
		}
		certificate, err := os.ReadFile(name)
		bundle = append(bundle, certificate...)
		return err
	})
	if err != nil {
		return err
	}
	return writeFile(r.Path(TrustBundle), string(bundle), 0o644)
}
