// Command simnodes runs real daemons and guards on simulated hosts, for Nodes of a
// cluster that is already running:
//
//	simnodes KUBECONFIG DIR DOWNTIME NAME...
//
// DIR/NAME is a host's root, and DIR/NAME.reboots its count of reboots. A reboot
// takes DOWNTIME. SIGUSR1 restarts the daemons.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machinist-dev/machinist/internal/kube/install"
	"github.com/machinist-dev/machinist/test/simhost"
	"github.com/machinist-dev/machinist/test/simnode"
)

func main() {
	if err := run(ctrl.SetupSignalHandler(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "simnodes:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) < 4 {
		return errors.New("usage: simnodes KUBECONFIG DIR DOWNTIME NAME [NAME...]")
	}
	restart := make(chan os.Signal, 1)
	signal.Notify(restart, syscall.SIGUSR1)
	nodes, err := newNodes(args[0], args[1], args[2], args[3:])
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, node := range nodes {
		group.Go(func() error { return node.Run(ctx) })
	}
	for {
		select {
		case <-ctx.Done():
			return group.Wait()
		case <-restart:
			for _, node := range nodes {
				node.KillDaemon()
			}
		}
	}
}

func newNodes(kubeconfig, dir, downtime string, names []string) ([]*simnode.Node, error) {
	down, err := time.ParseDuration(downtime)
	if err != nil {
		return nil, fmt.Errorf("DOWNTIME: %w", err)
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("KUBECONFIG: %w", err)
	}
	config.QPS = -1
	log := logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil))
	ctrl.SetLogger(log)
	kubelet, err := client.New(config, client.Options{Scheme: install.Scheme()})
	if err != nil {
		return nil, fmt.Errorf("making a client: %w", err)
	}
	nodes := make([]*simnode.Node, 0, len(names))
	for _, name := range names {
		root := filepath.Join(dir, name)
		host, err := simhost.NewWorker(root)
		if err != nil {
			return nil, fmt.Errorf("making host %s: %w", name, err)
		}
		host.OnBoot(func() error { return os.WriteFile(root+".reboots", fmt.Append(nil, host.Reboots()+1), 0o644) })
		nodes = append(nodes, &simnode.Node{Name: name, Host: host, Downtime: down, Config: config, Kubelet: kubelet, Logger: log.WithName(name)})
	}
	return nodes, nil
}
