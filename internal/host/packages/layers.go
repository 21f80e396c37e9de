package packages

import (
	"context"
	"slices"

	"github.com/machinist-dev/machinist/internal/host/osimage"
)

// layers manages the packages that rpm-ostree is asked to lay over an image. It
// builds each deployment from scratch from those requests, so dependencies come and go
// by themselves and the image's own packages are out of reach.
type layers struct {
	tool osimage.RPMOSTree
}

func (layers) Packages(extensions []string) ([]string, error) { return rpmPackages(extensions), nil }

func (layers) Staged() bool { return true }

func (layers) Repair(context.Context) error { return nil }

func (layers) Resolve(_ context.Context, names []string) ([]string, error) { return names, nil }

func (layers) Files(context.Context, Package) ([]string, error) { return nil, nil }

func (l layers) List(ctx context.Context, _ []string) (Inventory, error) {
	booted, next, err := l.tool.Deployments(ctx)
	var inv Inventory
	for _, name := range next.Packages {
		p := Package{Name: name, State: Partial}
		if slices.Contains(booted.Packages, name) {
			p.State = Installed
		}
		inv = append(inv, p)
	}
	return inv, err
}

// request asks also for a package that the image has, because the next image may not.
func request(names []string) []string {
	return append([]string{"--idempotent", "--allow-inactive", "--assumeyes"}, names...)
}

func (l layers) Download(ctx context.Context, names []string) error {
	_, err := l.tool.Run(ctx, append([]string{"install", "--download-only"}, request(names)...)...)
	return err
}

func (l layers) Install(ctx context.Context, names []string) error {
	return l.tool.Deploy(ctx, "install", request(names)...)
}

func (l layers) Remove(ctx context.Context, packages Inventory) error {
	return l.tool.Deploy(ctx, "uninstall", append([]string{"--idempotent", "--assumeyes"}, packages.Names()...)...)
}

func (layers) Leftovers(context.Context, Package) ([]string, error) { return nil, nil }
