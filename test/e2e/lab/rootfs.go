//go:build linux

package lab

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

const debianRelease = "bookworm"

// files holds the scripts that run on the machine, and what is laid over each
// node's root file system, and over that of a VM in addition.
//
//go:embed scripts rootfs vmfs
var files embed.FS

func embedded(dir string) fs.FS {
	sub, err := fs.Sub(files, dir)
	utilruntime.Must(err)
	return sub
}

// recipe returns the arguments of mmdebstrap that decide what is built.
func recipe(kind Kind) []string {
	options := []string{
		"--mode=root", "--variant=apt",
		"--dpkgopt=path-exclude=/usr/share/doc/*",
		"--dpkgopt=path-exclude=/usr/share/locale/*",
		"--dpkgopt=path-exclude=/usr/share/man/*",
		"--include=systemd,systemd-sysv,dbus,ca-certificates,openssh-server,procps,iproute2,iptables",
		"--include=containerd,runc,containernetworking-plugins",
		// For the pause image, and for running the nodes: installing systemd-nspawn
		// on the machine could upgrade its systemd.
		"--include=busybox-static,systemd-container",
	}
	if kind == VMs {
		options = append(options,
			// Not grub-pc, which would look for a disk of the machine to install itself on.
			"--include=linux-image-cloud-amd64,udev,zstd,grub-pc-bin,grub2-common",
			// Left to itself, initramfs-tools fits the image to the machine's disks and swap.
			`--essential-hook=mkdir -p "$1/etc/initramfs-tools/conf.d"`,
			`--essential-hook=printf 'MODULES=list\nRESUME=none\n' > "$1/etc/initramfs-tools/conf.d/lab"`,
			`--essential-hook=printf 'virtio_pci\nvirtio_blk\next4\n' > "$1/etc/initramfs-tools/modules"`,
		)
	}
	return append(options, debianRelease)
}

// rootfs returns a stock Debian system, which is built once for each recipe.
func (l *Lab) rootfs(ctx context.Context) (string, error) {
	dir := filepath.Join(l.cache, fmt.Sprintf("rootfs-%.8x", sha256.Sum256([]byte(strings.Join(recipe(l.kind), "\n")))))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	stale, err := filepath.Glob(filepath.Join(l.cache, "rootfs-*"))
	if err != nil {
		return "", err
	}
	for _, dir := range stale {
		if err := os.RemoveAll(dir); err != nil {
			return "", err
		}
	}

	_, _ = fmt.Fprintf(l.log, "Building Debian %s in %s. This takes a minute or two, once.\n", debianRelease, dir)
	options, sources, err := aptSettings(ctx)
	if err != nil {
		return "", err
	}
	// In namespaces of its own, an interrupted build leaves no mount or process behind.
	isolated := []string{"unshare", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child", "mmdebstrap"}
	partial := dir + ".partial"
	if _, err := run(ctx, slices.Concat(isolated, options, recipe(l.kind), []string{partial}, sources)...); err != nil {
		return "", err
	}
	return dir, os.Rename(partial, dir)
}

// aptSettings returns the machine's own way to Debian's archive, as arguments
// of mmdebstrap. On another distribution there are no sources, and mmdebstrap
// uses its default.
func aptSettings(ctx context.Context) (options, sources []string, err error) {
	config, err := run(ctx, "apt-config", "dump", "--no-empty",
		"Acquire::http", "Acquire::https", "Acquire::Check-Date", "Acquire::Check-Valid-Until")
	if err != nil {
		return nil, nil, err
	}
	for line := range strings.Lines(config) {
		options = append(options, "--aptopt="+strings.TrimSpace(line))
	}
	targets, err := run(ctx, "apt-get", "indextargets", "--format=$(CODENAME) $(REPO_URI)",
		"Origin: Debian", "Component: main", "Created-By: Packages")
	return options, debianSources(targets), err
}

// debianSources turns lines of "CODENAME URI" into sources for debianRelease.
func debianSources(targets string) []string {
	var sources []string
	for line := range strings.Lines(targets) {
		codename, uri, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch _, pocket, _ := strings.Cut(codename, "-"); pocket {
		case "":
			sources = append(sources, fmt.Sprintf("deb %s %s main", uri, debianRelease))
		case "updates", "security":
			sources = append(sources, fmt.Sprintf("deb %s %s-%s main", uri, debianRelease, pocket))
		}
	}
	slices.Sort(sources)
	return slices.Compact(sources)
}
