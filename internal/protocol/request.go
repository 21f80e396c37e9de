package protocol

import "strings"

// Request is a value of the annotations desiredDrain and lastAppliedDrain.
type Request string

const (
	drainPrefix    = "drain-"
	uncordonPrefix = "uncordon-"
)

// Drain asks for a drain on the way to a config.
func Drain(config string) Request { return Request(drainPrefix + config) }

// Uncordon gives a node back at a config.
func Uncordon(config string) Request { return Request(uncordonPrefix + config) }

// IsDrain reports whether r asks for a drain.
func (r Request) IsDrain() bool { return strings.HasPrefix(string(r), drainPrefix) }
