//go:build linux

package lab

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// The lab's addresses. They clash with nothing on the machine, because they
// exist only in the lab's network namespaces.
const (
	// Networks covers the control plane, the nodes, their pods and the Services.
	Networks = "10.0.0.0/8"
	// Gateway is the address of the control plane, and of whatever calls Listen.
	Gateway = "10.213.0.1"

	nodeAddressFormat = "10.213.0.1%d"
	podNetworkFormat  = "10.214.%d.0/24"
	serviceNetwork    = "10.96.0.0/16"
	// With this address on the bridge, pods reach the API server with no
	// kube-proxy. No other Service works for them, and there is no DNS.
	kubernetesService = "10.96.0.1"

	namespaces = "/run/netns/"
)

// network is the name of the namespace with the bridge and the control plane.
type network string

// command returns a command that runs the given one beside the bridge.
func (nw network) command(command ...string) []string {
	return append([]string{"nsenter", "--net=" + namespaces + string(nw)}, command...)
}

func ip(ctx context.Context, commands ...string) error {
	for _, command := range commands {
		if _, err := run(ctx, strings.Fields("ip "+command)...); err != nil {
			return err
		}
	}
	return nil
}

func (nw network) create(ctx context.Context) error {
	in := "-n " + string(nw) + " "
	return ip(ctx,
		"netns add "+string(nw),
		in+"link set lo up",
		in+"link add name bridge0 type bridge",
		in+"address add "+Gateway+"/24 dev bridge0",
		in+"address add "+kubernetesService+"/32 dev bridge0",
		in+"link set bridge0 up",
		// kubeadm insists on a default route. This one leads nowhere.
		in+"route add default dev bridge0",
	)
}

// connect gives a node a network namespace, whose eth0 is the port of the
// bridge that is named after the node. Each boot configures it anew.
func (n *Node) connect(ctx context.Context) error {
	bridge := "-n " + string(n.network) + " "
	return ip(ctx,
		"netns add "+n.namespace(),
		bridge+"link add name "+n.Name+" type veth peer name eth0 netns "+n.namespace(),
		bridge+"link set dev "+n.Name+" master bridge0 up",
		bridge+"route add "+n.podNetwork+" via "+n.Address,
	)
}

// connectTap gives a VM the port of the bridge that is named after it.
func (n *Node) connectTap(ctx context.Context) error {
	bridge := "-n " + string(n.network) + " "
	return ip(ctx,
		bridge+"tuntap add dev "+n.Name+" mode tap",
		bridge+"link set dev "+n.Name+" master bridge0 up",
		bridge+"route add "+n.podNetwork+" via "+n.Address,
	)
}

func (n *Node) namespace() string {
	return string(n.network) + "-" + n.Name
}

func (nw network) remove(ctx context.Context) error {
	paths, err := filepath.Glob(namespaces + string(nw) + "*")
	for _, path := range paths {
		err = errors.Join(err, ip(ctx, "netns delete "+filepath.Base(path)))
	}
	return err
}

// Dial connects to an IP address and port in the lab's network.
func (c *Cluster) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return openInNetwork(c.network, func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, network, address) })
}

// Listen opens a TCP port at Gateway, where the nodes can reach it.
func (c *Cluster) Listen(ctx context.Context) (net.Listener, error) {
	return openInNetwork(c.network, func() (net.Listener, error) { return new(net.ListenConfig).Listen(ctx, "tcp", Gateway+":0") })
}

// openInNetwork opens a socket on a thread that has joined the lab's network.
// The socket stays in that network, whichever thread uses it later.
func openInNetwork[Socket any](nw network, open func() (Socket, error)) (socket Socket, err error) {
	namespace, err := os.Open(namespaces + string(nw))
	if err != nil {
		return socket, err
	}
	defer namespace.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		// It is never unlocked, so the thread ends with this goroutine and is not reused.
		runtime.LockOSThread()
		if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
			socket, err = open()
		}
	}()
	<-done
	return socket, err
}
