package client_test

import (
	"context"
	"os"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/cli"
	"github.com/machinist-dev/machinist/test/fixture"
)

// maintenanceRun is a running `machinist maintenance`.
type maintenanceRun struct {
	out, err *gbytes.Buffer
	// keyboard is its standard input.
	keyboard *os.File
	ctrlC    func()
	status   chan int
}

func machinistMaintenance(line string, command ...string) *maintenanceRun {
	GinkgoHelper()
	kubeconfig := cluster.KubeconfigFile()
	args := slices.Concat([]string{"maintenance"}, strings.Fields(line), []string{"--kubeconfig", kubeconfig})
	if len(command) > 0 {
		args = slices.Concat(args, []string{"--"}, command)
	}
	in, keyboard, err := os.Pipe()
	Expect(err).NotTo(HaveOccurred())
	ctx, cancel := context.WithCancel(cluster.Ctx)
	s := &maintenanceRun{out: gbytes.NewBuffer(), err: gbytes.NewBuffer(), keyboard: keyboard, ctrlC: cancel, status: make(chan int, 1)}
	go func() {
		defer close(s.status)
		defer in.Close()
		s.status <- cli.Run(ctx, args, cli.Streams{In: in, Out: s.out, Err: s.err})
	}()
	DeferCleanup(func() {
		cancel()
		_ = keyboard.Close() // The spec may have.
		Eventually(s.status).Should(BeClosed())
	})
	return s
}

func (s *maintenanceRun) exits(status int, saying ...string) {
	GinkgoHelper()
	var got int
	Eventually(s.status).Should(Receive(&got))
	text := string(s.err.Contents()) + string(s.out.Contents())
	Expect(got).To(Equal(status), text)
	for _, part := range saying {
		Expect(text).To(ContainSubstring(part))
	}
}

// running returns a `run` whose command has begun, and lasts until its input is closed.
func running(line string) (*maintenanceRun, *machinistv1.NodeMaintenance) {
	GinkgoHelper()
	s := machinistMaintenance(line, "cat")
	request := awaitRequest(machinistv1.MaintenanceDrain)
	answer(request, machinistv1.MaintenanceReady)
	Expect(s.keyboard.WriteString("begun\n")).Error().NotTo(HaveOccurred())
	Eventually(s.out).Should(gbytes.Say("begun"))
	return s, request
}

var _ = Describe("machinist maintenance", func() {
	BeforeEach(func() { cluster.Create(fixture.Node("w1", "worker")) })

	DescribeTable("asks for nothing", func(line string, command []string, status int, saying string) {
		machinistMaintenance(line, command...).exits(status, saying)
		Expect(requests()).To(BeEmpty())
	},
		Entry("for a mistyped node", "start w2", nil, 1, `no node "w2"`),
		Entry("for a mistyped node to run on", "run w2", []string{"true"}, 1, `no node "w2"`),
		Entry("for a mistyped node to release", "finish w2", nil, 1, `no node "w2"`),
		Entry("for what cannot be a node", "start node/w1", nil, 2, "not the name of a node"),
		Entry("for two nodes", "start w1 w2", nil, 2, "one node"),
		Entry("for a command that is not there", "run w1", []string{"true && true"}, 1, "no shell"),
		Entry("for a command with no dashes", "run w1 true", nil, 2, "then --"),
		Entry("for a negative timeout", "start w1 --timeout=-1s", nil, 2, "--timeout"),
		Entry("for an empty requester", "start w1 --requester=", nil, 2, "--requester"),
		Entry("for a reason that is too long", "start w1 --reason="+strings.Repeat("x", 2000), nil, 1, "spec.reason"),
	)

	It("start says what it waits for, keeps the node, and makes one request however often it is run", func() {
		s := machinistMaintenance("start w1 --reason=disk --hold-pool")
		request := awaitRequest(machinistv1.MaintenanceDrain)
		Expect(request.Spec).To(Equal(machinistv1.NodeMaintenanceSpec{
			NodeName: "w1", Action: machinistv1.MaintenanceDrain, Requester: "admin", Reason: "disk", HoldPool: true,
		}))
		answer(request, machinistv1.MaintenancePending, "w2 is out\x1b[2J\nforged")
		Eventually(s.err).Should(gbytes.Say(`Pending: w2 is out\\x1b\[2J\\nforged`))
		Expect(s.status).NotTo(Receive())
		answer(request, machinistv1.MaintenanceReady)
		s.exits(0, "machinist maintenance finish w1 --kubeconfig=")

		machinistMaintenance("start w1").exits(0, "Reusing")
		Expect(requests()).To(ConsistOf(HaveField("UID", request.UID)))
		machinistMaintenance("finish w1").exits(0, "Released node w1.")
		Expect(requests()).To(BeEmpty())
		machinistMaintenance("finish w1").exits(0, "not in maintenance")
	})

	It("start withdraws on Ctrl-C or a timeout, but only a request that it has made", func() {
		first := machinistMaintenance("start w1")
		awaitRequest(machinistv1.MaintenanceDrain)
		machinistMaintenance("start w1 --timeout=1ms").exits(1, "gave up", "The request is still open")
		machinistMaintenance("start w1 --hold-pool").exits(1, "without --hold-pool")
		Expect(requests()).To(HaveLen(1))
		first.ctrlC()
		first.exits(1, "interrupted", "withdrawn")
		Expect(requests()).To(BeEmpty())

		machinistMaintenance("start w1 --timeout=1ms").exits(1, "gave up", "withdrawn")
		Expect(requests()).To(BeEmpty())
	})

	It("start does not take another request of the same name for its own", func() {
		s := machinistMaintenance("start w1")
		request := awaitRequest(machinistv1.MaintenanceDrain)
		cluster.Delete(request)
		second := &machinistv1.NodeMaintenance{ObjectMeta: metav1.ObjectMeta{Name: request.Name}, Spec: request.Spec}
		cluster.Create(second)
		answer(second, machinistv1.MaintenanceReady)
		s.exits(1, "someone has deleted the request")
		Expect(requests()).To(HaveLen(1))
	})

	It("start --reboot lets a reboot that has begun go on, and takes none that is over for a new one", func() {
		s := machinistMaintenance("start w1 --reboot")
		first := awaitRequest(machinistv1.MaintenanceReboot)
		answer(first, machinistv1.MaintenanceRebooting)
		Eventually(s.err).Should(gbytes.Say("Rebooting"))
		s.ctrlC()
		s.exits(1, "goes on")
		answer(first, machinistv1.MaintenanceCompleted)

		s = machinistMaintenance("start w1 --reboot")
		Eventually(requests).Should(ConsistOf(HaveField("UID", Not(Equal(first.UID)))))
		answer(awaitRequest(machinistv1.MaintenanceReboot), machinistv1.MaintenanceCompleted)
		s.exits(0, "has rebooted")
		Expect(requests()).To(BeEmpty())
	})

	It("finish leaves other people's requests, and names them", func() {
		s := machinistMaintenance("start w1 --requester=night's")
		answer(awaitRequest(machinistv1.MaintenanceDrain), machinistv1.MaintenanceReady)
		s.exits(0, `--requester='night'\''s'`)
		cluster.Create(&machinistv1.NodeMaintenance{
			ObjectMeta: metav1.ObjectMeta{Name: "by-hand"},
			Spec:       machinistv1.NodeMaintenanceSpec{NodeName: "w1", Action: machinistv1.MaintenanceDrain, Requester: "admin", Reason: "a\nb\a"},
		})

		machinistMaintenance("finish w1").exits(1, "of night's", `by-hand of admin (a\nb\a)`)
		Expect(requests()).To(HaveLen(2))
		machinistMaintenance("finish w1 --requester=night's").exits(0, "still asked for by")
		Expect(requests()).To(ConsistOf(HaveField("Name", "by-hand")))
	})

	It("run passes its arguments and output through, once the node is drained, and releases", func() {
		s := machinistMaintenance("run w1", "echo", "$HOME;", "--reboot")
		request := awaitRequest(machinistv1.MaintenanceDrain)
		answer(request, machinistv1.MaintenanceDraining)
		Eventually(s.err).Should(gbytes.Say("Draining"))
		Expect(s.out.Contents()).To(BeEmpty())
		answer(request, machinistv1.MaintenanceReady)
		s.exits(0, "Released")
		Expect(string(s.out.Contents())).To(Equal("$HOME; --reboot\n"))
		Expect(requests()).To(BeEmpty())
	})

	It("run keeps the node, unrebooted, if the command fails, and takes it up again", func() {
		s := machinistMaintenance("run w1 --reboot", "sh", "-c", "exit 7")
		answer(awaitRequest(machinistv1.MaintenanceDrain), machinistv1.MaintenanceReady)
		s.exits(1, "exit status 7", "still yours", "machinist maintenance finish w1")
		Expect(requests()).To(HaveLen(1))

		machinistMaintenance("run w1", "true").exits(0, "Released")
		Expect(requests()).To(BeEmpty())
	})

	It("run does not release what start has asked for", func() {
		s := machinistMaintenance("start w1")
		answer(awaitRequest(machinistv1.MaintenanceDrain), machinistv1.MaintenanceReady)
		s.exits(0)
		machinistMaintenance("run w1", "true").exits(0, "stays yours")
		machinistMaintenance("finish w1").exits(0, "Released")
	})

	It("run shares its node with no other command, and waits for its own after Ctrl-C", func() {
		s, _ := running("run w1")
		machinistMaintenance("run w1", "true").exits(1, "in use by")
		machinistMaintenance("start w1").exits(1, "in use by")
		machinistMaintenance("finish w1").exits(1, "in use by")

		s.ctrlC()
		Eventually(s.err).Should(gbytes.Say("Waiting for cat to end"))
		Expect(s.status).NotTo(Receive())
		Expect(s.keyboard.Close()).To(Succeed())
		s.exits(1, "still yours")
		machinistMaintenance("finish w1").exits(0, "Released")
	})

	It("run warns at once if its request is deleted, lets the command end, and fails", func() {
		s, request := running("run w1 --reboot")
		cluster.Delete(request)
		Eventually(s.err).Should(gbytes.Say("no longer yours"))
		Expect(s.keyboard.WriteString("alive\n")).Error().NotTo(HaveOccurred())
		Eventually(s.out).Should(gbytes.Say("alive"))
		Expect(s.keyboard.Close()).To(Succeed())
		s.exits(1, "was not yours until the command ended")
		Expect(requests()).To(BeEmpty())
	})

	It("run --reboot asks for the reboot before it releases, and does not withdraw that", func() {
		s, request := running("run w1 --reboot")
		since := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: request.ResourceVersion}}
		changes, err := cluster.Client.Watch(cluster.Ctx, &machinistv1.NodeMaintenanceList{}, since)
		Expect(err).NotTo(HaveOccurred())
		defer changes.Stop()
		var first watch.Event

		Expect(s.keyboard.Close()).To(Succeed())
		Eventually(changes.ResultChan()).Should(Receive(&first))
		Expect(first.Object).To(HaveField("Spec.Action", machinistv1.MaintenanceReboot))
		Eventually(requests).Should(ConsistOf(HaveField("Spec.Action", machinistv1.MaintenanceReboot)))
		s.ctrlC()
		s.exits(1, "the reboot is still asked for")
		Expect(requests()).To(HaveLen(1))
	})
})
