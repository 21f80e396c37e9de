package simhost

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ImageDeployment is a bootable system on a host that boots from images.
type ImageDeployment struct {
	// Image is spelled as the host's tool spells it.
	Image     string
	Packages  []string
	Arguments []string
}

// Images is the state of a host that boots from images. It is not safe for
// concurrent use.
type Images struct {
	Booted ImageDeployment
	// Staged is the one deployment that every command builds on.
	Staged *ImageDeployment
	// Locked keeps the staged deployment from being booted.
	Locked bool
	// Available lists the images and packages that the network has.
	Available []string
	// OldBootc takes --download-only away from bootc switch.
	OldBootc bool

	cached []string
}

// Next returns what would boot now.
func (i *Images) Next() ImageDeployment {
	if i.Staged == nil || i.Locked {
		return i.Booted
	}
	return *i.Staged
}

func (h *Host) newImages(booted string, available []string) (*Images, error) {
	i := &Images{Booted: ImageDeployment{Image: booted}, Available: available, cached: []string{booted}}
	h.OnBoot(func() error {
		i.Booted, i.Staged, i.Locked = i.Next(), nil, false
		return writeFile(h.Path("/proc/cmdline"), strings.Join(i.Booted.Arguments, " ")+"\n", 0o644)
	})
	return i, errors.Join(writeFile(h.Path("/run/ostree-booted"), "", 0o644), writeFile(h.Path("/proc/cmdline"), "\n", 0o644))
}

func (i *Images) fetch(args []string, names ...string) error {
	for _, name := range names {
		if slices.Contains(args, "--cache-only") && slices.Contains(i.cached, name) {
			continue
		}
		if slices.Contains(args, "--cache-only") || !slices.Contains(i.Available, name) {
			return fmt.Errorf("%s: not found", name)
		}
		i.cached = append(i.cached, name)
	}
	return nil
}

// UseRPMOSTreeImages makes the host one that rpm-ostree manages.
func (h *Host) UseRPMOSTreeImages(booted string, available ...string) (*Images, error) {
	i, err := h.newImages(booted, available)
	return i, errors.Join(err, h.Install("/usr/bin/rpm-ostree", i.rpmOSTree))
}

func (i *Images) rpmOSTree(args ...string) ([]byte, error) {
	next, names := i.Next(), operands(args[1:], "")
	var err error
	switch args[0] {
	case "status":
		return i.rpmOSTreeStatus()
	case "cleanup":
		i.Staged = nil
		return nil, nil
	case "rebase":
		if next.Image == names[0] {
			return nil, errors.New("old and new refs are equal")
		}
		next.Image, err = names[0], i.fetch(args, names[0])
	case "install":
		next.Packages = slices.Compact(slices.Sorted(slices.Values(slices.Concat(next.Packages, names))))
		err = i.fetch(args, names...)
	case "uninstall":
		next.Packages = slices.DeleteFunc(slices.Clone(next.Packages), func(name string) bool { return slices.Contains(names, name) })
	case "kargs":
		if len(args) == 1 {
			return []byte(strings.Join(next.Arguments, " ") + "\n"), nil
		}
		next.Arguments = slices.DeleteFunc(slices.Clone(next.Arguments), func(arg string) bool { return slices.Contains(args, "--delete="+arg) })
		for _, arg := range args {
			if value, ok := strings.CutPrefix(arg, "--append="); ok {
				next.Arguments = append(next.Arguments, value)
			}
		}
	default:
		err = fmt.Errorf("rpm-ostree %s is not simulated", args[0])
	}
	if err == nil && !slices.Contains(args, "--download-only") {
		i.Staged = &next
	}
	return nil, err
}

func (i *Images) rpmOSTreeStatus() ([]byte, error) {
	var deployments []map[string]any
	for _, d := range []*ImageDeployment{i.Staged, &i.Booted} {
		if d == nil {
			continue
		}
		key := "origin"
		if strings.HasPrefix(d.Image, "ostree-") {
			key = "container-image-reference"
		}
		deployments = append(deployments, map[string]any{
			key: d.Image, "booted": d == &i.Booted, "staged": d == i.Staged, "requested-packages": d.Packages,
		})
	}
	return json.Marshal(map[string]any{"deployments": deployments})
}

// UseBootc makes the host one that bootc manages, and that demands signatures.
func (h *Host) UseBootc(booted string, available ...string) (*Images, error) {
	i, err := h.newImages(booted, available)
	undeploy := func(...string) ([]byte, error) {
		if i.Staged == nil {
			return nil, errors.New("cannot undeploy the booted deployment")
		}
		i.Staged, i.Locked = nil, false
		return nil, nil
	}
	return i, errors.Join(err, h.Install("/usr/bin/bootc", i.bootc), h.Install("/usr/bin/ostree", undeploy))
}

func (i *Images) bootc(args ...string) ([]byte, error) {
	switch {
	case args[0] == "status":
		entry := func(d *ImageDeployment, locked bool) string {
			if d == nil {
				return "null"
			}
			return fmt.Sprintf(`{"image":{"image":{"image":%q,"transport":"registry","signature":"containerPolicy"}},"downloadOnly":%t}`, d.Image, locked)
		}
		return fmt.Appendf(nil, `{"status":{"staged":%s,"booted":%s}}`, entry(i.Staged, i.Locked), entry(&i.Booted, false)), nil
	case args[1] == "--help" && i.OldBootc:
		return []byte("--apply\n"), nil
	case args[1] == "--help":
		return []byte("--apply\n--download-only\n--from-downloaded\n"), nil
	case args[1] == "--from-downloaded":
		i.Locked = false
		return nil, nil
	}
	image := args[len(args)-1]
	if err := i.fetch(nil, image); err != nil {
		return nil, err
	}
	i.Staged, i.Locked = &ImageDeployment{Image: image}, slices.Contains(args, "--download-only")
	return nil, nil
}
