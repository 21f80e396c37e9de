// Package terminal gives specs a terminal to write to.
package terminal

import (
	"fmt"
	"io"
	"os"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"golang.org/x/sys/unix"
)

// Open returns a pseudo-terminal, and all that is written to it.
func Open(columns, rows uint16) (*os.File, *gbytes.Buffer) {
	ginkgo.GinkgoHelper()
	control, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	ginkgo.DeferCleanup(control.Close)
	fd := int(control.Fd())
	gomega.Expect(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)).To(gomega.Succeed())
	gomega.Expect(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: columns, Row: rows})).To(gomega.Succeed())
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	ginkgo.DeferCleanup(tty.Close)
	shown := gbytes.NewBuffer()
	go func() { _, _ = io.Copy(shown, control) }() // It ends with an error when the terminal is closed.
	return tty, shown
}
