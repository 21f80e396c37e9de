package requeue

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// recheck brings a waiting request back, in case its turn went to one that no longer needed it.
const recheck = 5 * time.Second

// Lanes keeps one group of requests from taking all of a controller's workers. It
// has to be among the controller's sources.
type Lanes struct {
	width int

	mu    sync.Mutex
	queue workqueue.TypedInterface[reconcile.Request]
	lanes map[string]*lane
}

type lane struct {
	running int
	waiting []reconcile.Request
}

// NewLanes returns lanes in each of which that many requests run at once.
func NewLanes(width int) *Lanes { return &Lanes{width: width, lanes: map[string]*lane{}} }

// Start implements source.Source.
func (l *Lanes) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = queue
	return nil
}

// Run reconciles if its lane has room. If not, it frees the worker at once, and
// the request is queued again when its turn comes.
func (l *Lanes) Run(name string, req reconcile.Request, run func() (reconcile.Result, error)) (reconcile.Result, error) {
	if !l.enter(name, req) {
		return reconcile.Result{RequeueAfter: recheck}, nil
	}
	defer l.leave(name)
	return run()
}

func (l *Lanes) enter(name string, req reconcile.Request) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lanes[name] == nil {
		l.lanes[name] = &lane{}
	}
	in := l.lanes[name]
	if in.running < l.width {
		in.running++
		in.waiting = slices.DeleteFunc(in.waiting, func(r reconcile.Request) bool { return r == req })
		return true
	}
	if !slices.Contains(in.waiting, req) {
		in.waiting = append(in.waiting, req)
	}
	return false
}

func (l *Lanes) leave(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	in := l.lanes[name]
	in.running--
	turns := min(l.width-in.running, len(in.waiting))
	for _, req := range in.waiting[:turns] {
		l.queue.Add(req)
	}
	if in.waiting = in.waiting[turns:]; in.running == 0 && len(in.waiting) == 0 {
		delete(l.lanes, name)
	}
}
