//go:build !linux

package host

import (
	"errors"
	"os"
)

// Elsewhere the binary is built for its other commands. No Host can be made, so the rest is never reached.

const openToPass, lockByDescriptor = 0, 0

var errNotLinux = errors.New("a host can be changed only from Linux")

func supported() error                   { return errNotLinux }
func memoryFile() (*os.File, error)      { return nil, errNotLinux }
func syncFileSystem(int) error           { return errNotLinux }
func checkReplaceable(int, string) error { return errNotLinux }
func onSpareThread(func() error) error   { return errNotLinux }
func (initRunner) enter() error          { return errNotLinux }
