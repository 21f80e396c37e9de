package daemon_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/daemon"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simhost"
	"github.com/machinist-dev/machinist/test/simnode"
)

const (
	self  = "n1"
	greet = "/etc/greeting"
)

var state = cluster.State(self)

// rig is one daemon with its host. The spec plays the manager and the kubelet.
type rig struct {
	fixture.Link
	fixture.Logs
	host            *simhost.Host
	stop, stopLease func()
}

// newRig makes the Node, the host, and the configs "empty", "a" and "b".
func newRig() *rig {
	host, err := simhost.New(GinkgoT().TempDir())
	Expect(err).NotTo(HaveOccurred())
	cluster.Create(fixture.Node(self),
		&operatorv1.MachineConfiguration{ObjectMeta: metav1.ObjectMeta{Name: operatorv1.MachineConfigurationName}},
		fixture.MachineConfig("empty", "none"),
		fixture.MachineConfig("a", "none", fixture.File(greet, "a")),
		fixture.MachineConfig("b", "none", fixture.File(greet, "b")))
	r := &rig{host: host}
	r.heartbeat()
	r.stopLease = cluster.Go(func(ctx context.Context) error {
		simnode.RenewLease(ctx, cluster.Client, self, host)
		return nil
	})
	return r
}

func (r *rig) start() {
	r.stop = cluster.Go(func(ctx context.Context) error {
		return daemon.Run(ctx, r.Config(cluster.Config), simnode.DaemonOptions(self, r.host, r.Logger(GinkgoWriter)))
	})
}

// restart starts the daemon and waits for its first reconcile.
func (r *rig) restart() {
	GinkgoHelper()
	reads := len(r.sent("get")())
	r.start()
	Eventually(r.sent("get")).ShouldNot(HaveLen(reads))
}

func (r *rig) heartbeat() {
	Expect(simnode.PostStatus(cluster.Ctx, cluster.Client, self, corev1.ConditionTrue, r.host.BootID())).To(Succeed())
}

// reboot waits for the request, and brings the daemon back before the kubelet has reported.
func (r *rig) reboot() {
	GinkgoHelper()
	Eventually(r.host.RebootRequested()).Should(Receive())
	r.stop()
	Expect(r.host.Boot()).To(Succeed())
	r.start()
}

// complete takes the update that is under way through drain and reboot to Done.
func (r *rig) complete(config string) {
	GinkgoHelper()
	answer(protocol.Drain(config))
	r.reboot()
	r.heartbeat()
	answer(protocol.Uncordon(config))
	Eventually(state).Should(harness.BeDoneAt(config))
}

// greeting returns the managed file's contents, or "" if there is none.
func (r *rig) greeting() string {
	data, err := os.ReadFile(r.host.Path(greet))
	if !errors.Is(err, fs.ErrNotExist) {
		Expect(err).NotTo(HaveOccurred())
	}
	return string(data)
}

// sent returns a reader of the daemon's requests with the given verbs.
func (r *rig) sent(verbs ...string) func() []fixture.Request {
	return func() []fixture.Request {
		return slices.DeleteFunc(r.Requests(), func(req fixture.Request) bool { return !slices.Contains(verbs, req.Verb) })
	}
}

// order gives the node a slot and a config.
func order(config string, more ...func(*corev1.Node)) {
	GinkgoHelper()
	cluster.EditNode(self, func(n *corev1.Node) {
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, mcfgv1.DesiredConfigAnnotation, config)
		n.Annotations[machinistv1.SequenceAnnotation] = strconv.FormatInt(protocol.Of(n).Sequence+1, 10)
		for _, edit := range more {
			edit(n)
		}
	})
}

// answer waits for a request, and carries it out.
func answer(request protocol.Request) {
	GinkgoHelper()
	Eventually(state).Should(HaveField("Drain", request))
	cluster.EditNode(self, func(n *corev1.Node) {
		n.Spec.Unschedulable = request.IsDrain()
		n.Annotations[mcfgv1.LastAppliedDrainAnnotation] = string(request)
	})
}
