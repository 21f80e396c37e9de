//go:build linux

package lab

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// PauseImage is on every node. It holds /busybox, and idles until it is told to stop.
const PauseImage = "localhost/pause:e2e"

// PauseArchive is the path of the image archive of PauseImage.
func (c *Cluster) PauseArchive() string {
	return c.path("pause.tar")
}

func (c *Cluster) writePauseArchive() error {
	layer, err := busyboxLayer(filepath.Join(c.rootfs, "bin", "busybox"))
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: runtime.GOARCH,
		RootFS:       v1.RootFS{Type: "layers"},
		// As PID 1 it gets only the signals that it traps.
		Config: v1.Config{Cmd: []string{"/busybox", "sh", "-c", "trap exit TERM INT; /busybox sleep inf & wait"}},
	})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return err
	}
	return tarball.WriteToFile(c.PauseArchive(), name.MustParseReference(PauseImage), image)
}

func busyboxLayer(path string) (v1.Layer, error) {
	busybox, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	if err := w.WriteHeader(&tar.Header{Name: "busybox", Mode: 0o755, Size: int64(len(busybox))}); err != nil {
		return nil, err
	}
	if _, err := w.Write(busybox); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(layer.Bytes())), nil })
}
