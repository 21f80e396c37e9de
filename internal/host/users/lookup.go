package users

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// source is where a host has an account from.
type source int

const (
	nowhere source = iota
	// local accounts are in /etc.
	local
	// shipped accounts are in /usr/lib, where image-based hosts keep their own.
	shipped
	// remote accounts come from any other service of nsswitch.conf(5).
	remote
)

// lookup finds a user or a group by its name or number.
func (p *planner) lookup(ctx context.Context, database, key string) (entry, source) {
	field := 0
	if _, numeric := (entry{key}).number(0); numeric {
		field = idField
	}
	if e := p.tables[database].find(field, key); e != nil {
		return e, local
	}
	if e := p.shipped[database].find(field, key); e != nil {
		return e, shipped
	}
	// A root that is not running has only its files.
	has, err := p.host.Has("getent")
	if p.fail(err); p.err != nil || !has || !p.host.IsLive() {
		return nil, nowhere
	}
	output, err := p.host.Run(ctx, "getent", database, key)
	if err != nil {
		// getent(1) exits with 2 for a key that it cannot find.
		var exit interface{ ExitCode() int }
		if !errors.As(err, &exit) || exit.ExitCode() != 2 {
			p.fail(fmt.Errorf("looking for %s in the host's %s database: %w", key, database, err))
		}
		return nil, nowhere
	}
	line, _, _ := strings.Cut(string(output), "\n")
	return parseEntry(line), remote
}

// isFree reports whether neither the host nor the config has a use for an ID.
func (p *planner) isFree(ctx context.Context, database string, id int) bool {
	if slices.Contains(p.reserved[database], id) {
		return false
	}
	_, from := p.lookup(ctx, database, strconv.Itoa(id))
	return from == nowhere
}

// newID returns the ID that the config asks for, which no other account may have, or else allocates one.
func (p *planner) newID(ctx context.Context, subject, database string, asked *int, system bool, preferred int) int {
	if asked == nil {
		return p.allocate(ctx, subject, database, system, preferred)
	}
	if other, from := p.lookup(ctx, database, strconv.Itoa(*asked)); from != nowhere {
		p.refuse(subject, "%d belongs to %q", *asked, other[0])
	}
	return *asked
}

// allocate picks an ID as useradd does: for a system account the highest that is
// free, and for any other the next above those in use, so that a deleted user's
// files do not pass to a new one. The preferred ID goes first, if it is in range.
func (p *planner) allocate(ctx context.Context, subject, database string, system bool, preferred int) int {
	kind := map[string]string{passwdDB: "UID", groupDB: "GID"}[database]
	low, high := p.defaults.number(kind+"_MIN", 1000), p.defaults.number(kind+"_MAX", 60000)
	if system {
		low, high = p.defaults.number("SYS_"+kind+"_MIN", 101), p.defaults.number("SYS_"+kind+"_MAX", low-1)
	}
	if low <= preferred && preferred <= high && p.isFree(ctx, database, preferred) {
		return preferred
	}
	start := low
	for _, e := range p.tables[database].entries {
		if id, ok := e.number(idField); ok && start <= id && id <= high {
			start = id + 1
		}
	}
	for i := range high - low + 1 {
		id := low + (start-low+i)%(high-low+1)
		if system {
			id = high - i
		}
		if p.isFree(ctx, database, id) {
			return id
		}
	}
	p.refuse(subject, "no %s from %d to %d is free", kind, low, high)
	return 0
}

// defaults are the settings of login.defs(5) and /etc/default/useradd.
type defaults map[string]string

func (d defaults) parse(data []byte) {
	for line := range strings.Lines(string(data)) {
		if words := strings.Fields(strings.Replace(line, "=", " ", 1)); len(words) > 1 {
			d[words[0]] = strings.Trim(words[1], `"`)
		}
	}
}

func (d defaults) text(key, fallback string) string {
	if value := d[key]; value != "" && !strings.Contains(value, ":") {
		return value
	}
	return fallback
}

// number reads decimal, octal and hexadecimal, as login.defs has them.
func (d defaults) number(key string, fallback int) int {
	if n, err := strconv.ParseUint(d[key], 0, 32); err == nil {
		return int(n)
	}
	return fallback
}

// days returns a field of shadow(5), where no limit is an empty field.
func (d defaults) days(key string) string {
	if n := d.number(key, -1); n >= 0 {
		return strconv.Itoa(n)
	}
	return ""
}
