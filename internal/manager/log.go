package manager

import (
	"context"
	"errors"

	"github.com/go-logr/logr"
)

// quietShutdown returns a logger that, once ctx has ended, does not report the
// shutdown itself as an error. controller-runtime logs a lease that it has just
// released as "lost", and requests that it has just cancelled as failed.
func quietShutdown(ctx context.Context, log logr.Logger) logr.Logger {
	if log.GetSink() == nil {
		return log
	}
	return log.WithSink(shutdownSink{LogSink: log.GetSink(), stopping: func() bool { return ctx.Err() != nil }})
}

type shutdownSink struct {
	logr.LogSink
	stopping func() bool
}

func (s shutdownSink) Error(err error, msg string, keysAndValues ...any) {
	if err != nil && s.stopping() && (errors.Is(err, context.Canceled) || err.Error() == "leader election lost") {
		return
	}
	s.LogSink.Error(err, msg, keysAndValues...)
}

func (s shutdownSink) WithValues(keysAndValues ...any) logr.LogSink {
	s.LogSink = s.LogSink.WithValues(keysAndValues...)
	return s
}

func (s shutdownSink) WithName(name string) logr.LogSink {
	s.LogSink = s.LogSink.WithName(name)
	return s
}
