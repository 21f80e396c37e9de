// Command image packs static machinist binaries into the container image that
// the Dockerfile describes, with no container engine.
//
//	image --tag IMG --output FILE BINARY    write an archive for docker load or ctr images import
//	image --tag IMG --push BINARY...        push an index with one image for each binary
//
// A push uses the credentials of docker login or podman login.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	flags := flag.NewFlagSet("image", flag.ContinueOnError)
	tag := flags.String("tag", "", "name of the image")
	version := flags.String("version", "devel", "release to name in the image's labels")
	output := flags.String("output", "", "archive to write")
	pushing := flags.Bool("push", false, "push the image to its registry")
	if err := flags.Parse(args); err != nil {
		return err
	}
	// With no default registry, a forgotten IMG cannot push to a public one.
	ref, err := name.NewTag(*tag, name.WithDefaultRegistry(""))
	if err != nil {
		return fmt.Errorf("image name %q: %w", *tag, err)
	}
	switch {
	case *pushing && *output == "" && flags.NArg() > 0:
		return push(ctx, ref, *version, flags.Args(), out)
	case !*pushing && *output != "" && flags.NArg() == 1:
		return archive(ref, *version, flags.Arg(0), *output, out)
	default:
		return errors.New("give --output and one binary, or --push and one binary for each architecture")
	}
}

func archive(ref name.Tag, version, binary, path string, out io.Writer) error {
	image, _, err := newImage(binary, version)
	if err != nil {
		return err
	}
	if err := tarball.WriteToFile(path, ref, image); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "Wrote %s to %s\n", ref, path)
	return err
}

func push(ctx context.Context, ref name.Tag, version string, binaries []string, out io.Writer) error {
	if ref.RegistryStr() == "" {
		return fmt.Errorf("image name %q names no registry: use one like example.com/machinist:v1", ref)
	}
	index, err := newIndex(binaries, version)
	if err != nil {
		return err
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	if err := remote.WriteIndex(ref, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing %s: %w", ref, err)
	}
	_, err = fmt.Fprintf(out, "Pushed %s@%s\n", ref, digest)
	return err
}
