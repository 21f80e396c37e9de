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
	// running and waiting are by the name of the lane.
	running map[string]int
	waiting map[string][]reconcile.Request
}

// NewLanes returns lanes in each of which that many requests run at once.
func NewLanes(width int) *Lanes {
	return &Lanes{width: width, running: map[string]int{}, waiting: map[string][]reconcile.Request{}}
}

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
	if l.running[name] < l.width {
		l.running[name]++
		l.waiting[name] = slices.DeleteFunc(l.waiting[name], func(r reconcile.Request) bool { return r == req })
		return true
	}
	if !slices.Contains(l.waiting[name], req) {
		l.waiting[name] = append(l.waiting[name], req)
	}
	return false
}

func (l *Lanes) leave(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running[name]--
	turns := min(l.width-l.running[name], len(l.waiting[name]))
	for _, req := range l.waiting[name][:turns] {
		l.queue.Add(req)
	}
	l.waiting[name] = l.waiting[name][turns:]
}
