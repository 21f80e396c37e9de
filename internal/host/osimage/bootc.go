package osimage

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
)

type bootc struct {
	host *host.Host
}

// bootcStatus is the status in org.containers.bootc/v1.
type bootcStatus struct {
	Booted         *bootcEntry `json:"booted"`
	Staged         *bootcEntry `json:"staged"`
	Rollback       *bootcEntry `json:"rollback"`
	RollbackQueued bool        `json:"rollbackQueued"`
}

type bootcEntry struct {
	DownloadOnly bool `json:"downloadOnly"`
	Incompatible bool `json:"incompatible"`
	Image        struct {
		Image struct {
			Image     string `json:"image"`
			Transport string `json:"transport"`
			// Signature is a string, or an object that names a remote.
			Signature json.RawMessage `json:"signature"`
		} `json:"image"`
	} `json:"image"`
}

func (e *bootcEntry) ref() Ref {
	image := e.Image.Image
	ref := Ref{Name: image.Image, Transport: image.Transport, Signed: string(image.Signature) == `"containerPolicy"`}
	var signature struct {
		Remote string `json:"ostreeRemote"`
	}
	if json.Unmarshal(image.Signature, &signature) == nil {
		ref.Remote = signature.Remote
	}
	return ref
}

func (b bootc) status(ctx context.Context) (bootcStatus, error) {
	output, err := b.host.Run(ctx, "bootc", "status", "--format=json", "--format-version=1")
	if err != nil {
		return bootcStatus{}, err
	}
	var document struct {
		Status bootcStatus `json:"status"`
	}
	if err := json.Unmarshal(output, &document); err != nil {
		return bootcStatus{}, fmt.Errorf("reading bootc's status: %w", err)
	}
	switch booted := document.Status.Booted; {
	case booted != nil && booted.Incompatible:
		return bootcStatus{}, change.RefuseHost(Field, "the booted deployment has local changes that bootc cannot carry over")
	case booted == nil || booted.ref().Name == "":
		return bootcStatus{}, errNoImage()
	}
	return document.Status, nil
}

func (b bootc) Status(ctx context.Context) (Status, error) {
	s, err := b.status(ctx)
	if err != nil {
		return Status{}, err
	}
	next := s.Booted
	if s.Staged != nil && !s.Staged.DownloadOnly {
		next = s.Staged
	} else if s.RollbackQueued && s.Rollback != nil {
		next = s.Rollback
	}
	return Status{Booted: s.Booted.ref(), Next: next.ref(), Staged: next != s.Booted}, nil
}

func (b bootc) CheckPull(ctx context.Context) error {
	help, err := b.host.Run(ctx, "bootc", "switch", "--help")
	if err == nil && !bytes.Contains(help, []byte("--download-only")) {
		return change.RefuseHost(Field, "this host's bootc has no `switch --download-only`, "+
			"so it cannot pull an image without booting it next; upgrade bootc or add rpm-ostree")
	}
	return err
}

func (b bootc) Pull(ctx context.Context, ref Ref) error {
	return b.switchTo(ctx, ref, "--download-only")
}

func (b bootc) Stage(ctx context.Context, ref Ref) error {
	s, err := b.status(ctx)
	if err != nil {
		return err
	}
	if s.Staged == nil || !s.Staged.DownloadOnly || s.Staged.ref() != ref {
		return bootc{b.host.Detached()}.switchTo(ctx, ref)
	}
	_, err = b.host.Detached().Run(ctx, "bootc", "switch", "--from-downloaded")
	return err
}

func (b bootc) switchTo(ctx context.Context, ref Ref, options ...string) error {
	args := append([]string{"switch", "--quiet", "--transport=" + ref.Transport}, options...)
	if ref.Signed {
		args = append(args, "--enforce-container-sigpolicy")
	} else if ref.Remote != "" {
		args = append(args, "--ostree-remote="+ref.Remote)
	}
	_, err := b.host.Run(ctx, "bootc", append(args, ref.Name)...)
	return err
}

// Discard goes to OSTree, where bootc has it, because bootc has no such command.
// Switching back does as well, but needs the registry.
func (b bootc) Discard(ctx context.Context) error {
	isOSTree, err := b.host.IsOSTree()
	if err != nil {
		return err
	}
	if isOSTree {
		_, err = b.host.Detached().Run(ctx, "ostree", "admin", "undeploy", "0")
		return err
	}
	s, err := b.status(ctx)
	if err != nil {
		return err
	}
	return bootc{b.host.Detached()}.switchTo(ctx, s.Booted.ref())
}
