package main

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/machinist-dev/machinist/internal/cli"
)

// status runs `machinist status worker`, and expects an exit status of it.
func (c *cluster) status(want int, flags ...string) error {
	args := append([]string{"status", "worker"}, flags...)
	fmt.Println("$ machinist", strings.Join(args, " "))
	if got := cli.Run(c.ctx, append(args, "--kubeconfig", c.kubeconfig), cli.Streams{Out: os.Stdout, Err: os.Stdout}); got != want {
		return fmt.Errorf("machinist status ended with %d, not %d", got, want)
	}
	fmt.Println()
	return nil
}

// await follows the pool until it is updated, which gives 0, or halted, which gives 1.
func (c *cluster) await(want int) error {
	if term.IsTerminal(int(os.Stdout.Fd())) {
		return c.status(want, "--watch", "--wait", "--timeout=3m")
	}
	return c.status(want, "--wait", "--timeout=3m")
}
