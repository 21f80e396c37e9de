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
// It reads the disk, so it works on a broken node too.
func (n *Node) PodLogs(namespace string) []Log {
	return readLogs(n.disk("var/log/pods"), namespace+"_*/*/*.log")
}

// Report writes the ends of the logs of the control plane and of the nodes.
func (c *Cluster) Report(ctx context.Context, w io.Writer) {
	for _, log := range readLogs(c.dir, "*.log") {
		Section(w, log.Name, log.Text, 10)
	}
	for _, n := range c.Nodes {
		journal, err := run(ctx, "chroot", n.disk(), "journalctl", "--directory=/var/log/journal", "--lines=60", "--no-pager")
		if err != nil {
			journal = err.Error()
		}
		Section(w, n.Name+": journal", journal, 60)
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
