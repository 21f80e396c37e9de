//go:build linux

package lab

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Log is the text of a log file.
type Log struct {
	Name, Text string
}

// PodLogs returns the logs that the node still has of a namespace's containers.
// It reads the disk, so it works on a broken node too, but finds none on a VM.
func (n *Node) PodLogs(namespace string) []Log {
	return readLogs(n.disk("var/log/pods"), namespace+"_*/*/*.log")
}

// Report writes the ends of the logs of the control plane and of the nodes.
func (c *Cluster) Report(ctx context.Context, w io.Writer) {
	for _, log := range readLogs(c.dir, "*.log") {
		Section(w, log.Name, log.Text, 10)
	}
	for _, n := range c.Nodes {
		section := func(heading string, limit int, command ...string) {
			text, err := run(ctx, command...)
			if err != nil {
				text += err.Error()
			}
			Section(w, n.Name+": "+heading, text, limit)
		}
		enter := []string{"chroot", n.disk()}
		if n.virtual {
			enter = []string{n.ExecPath()}
			section("pods", 200, n.ExecPath(), "sh", "-c", "tail --verbose --lines=40 /var/log/pods/*/*/*.log")
		}
		section("journal", 60, append(enter, "journalctl", "--directory=/var/log/journal", "--lines=60", "--no-pager")...)
	}
}

// Section writes the last lines of a text under a heading.
func Section(w io.Writer, heading, text string, limit int) {
	lines := slices.Collect(strings.Lines(text))
	_, _ = fmt.Fprintf(w, "----- %s\n%s\n", heading, strings.Join(lines[max(0, len(lines)-limit):], ""))
}

func readLogs(dir, pattern string) []Log {
	var logs []Log
	paths, _ := filepath.Glob(filepath.Join(dir, pattern)) // It fails only on a malformed pattern.
	for _, path := range paths {
		// The kubelet may delete a log at any time.
		if log, err := os.ReadFile(path); err == nil {
			logs = append(logs, Log{Name: strings.TrimPrefix(path, dir+"/"), Text: string(log)})
		}
	}
	return logs
}
