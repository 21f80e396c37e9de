package users

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	"k8s.io/utils/ptr"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
)

// Request is what Plan works from.
type Request struct {
	Config types.Config
	Record Record
	// Paths are the files, directories and links that are managed at present.
	Paths map[string]change.Managed
	// CheckHome refuses a directory that no config may write to.
	CheckHome func(dir string) error
	// IgnoreDrift picks the files whose drift is not repaired. It may be nil.
	IgnoreDrift func(path string) bool
	// Now dates the password of a new user.
	Now time.Time
	// PackagesAhead says that packages will be installed first, and Plan be called
	// again. Until then, a user who needs a group that is missing is accepted.
	PackagesAhead bool
}

// Update is what it takes to bring a host's accounts to a config.
type Update struct {
	// Record is the one to keep once the update is applied.
	Record Record
	// Settings describe the changes, and Released what the config gives up. They hold no secret.
	Settings, Released []string
	// Created names the new users and groups.
	Created []string
	// HandedOver holds the originals of directories that are shared with managed
	// paths. The paths restore them when they no longer need the directories.
	HandedOver map[string]change.Node

	draft *draft
	log   Log
}

// planner works out an Update. It first claims all that the config wants, and
// then gives back whatever else the last record has.
type planner struct {
	Request
	out   *Update
	draft *draft
	// tables and files hold the databases in /etc and their resolved paths.
	tables, shipped map[string]*table
	files           map[string]string
	deerrs          deerrs
	// reserved are the IDs that the config asks for, by database.
	reserved    map[string][]int
	had, claims map[Place]Claim
}

// Plan compares a config with the host, and refuses what cannot be done. It writes nothing.
func Plan(ctx context.Context, h *host.Host, req Request) (*Update, error) {
	if err := check(req.Config.Passwd); err != nil {
		return nil, err
	}
	p := newPlanner(h, req)
	if err := p.load(); err != nil {
		return nil, err
	}
	for _, g := range req.Config.Passwd.Groups {
		if err := p.wantGroup(ctx, g); err != nil {
			return nil, err
		}
	}
	for _, u := range req.Config.Passwd.Users {
		if err := p.wantUser(ctx, u); err != nil {
			return nil, err
		}
	}
	p.releaseClaims()
	p.releaseUsers()
	for _, step := range []func() error{p.releaseKeyFiles, p.saveTables, p.releaseDirectories, p.finish} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return p.out, nil
}

func newPlanner(h *host.Host, req Request) *planner {
	p := &planner{
		Request: req, draft: newDraft(h), deerrs: deerrs{}, reserved: map[string][]int{},
		tables: map[string]*table{}, shipped: map[string]*table{}, files: map[string]string{},
		had: map[Place]Claim{}, claims: map[Place]Claim{},
	}
	p.out = &Update{
		draft: p.draft, HandedOver: map[string]change.Node{},
		Record: Record{Users: map[string]User{}, KeyFiles: map[string]KeyFile{}, Originals: map[string]change.Node{}},
	}
	for _, claim := range req.Record.Claims {
		p.had[claim.Place] = claim
	}
	for _, u := range req.Config.Passwd.Users {
		p.reserved[passwdDB] = append(p.reserved[passwdDB], ptr.Deref(u.UID, 0))
	}
	for _, g := range req.Config.Passwd.Groups {
		p.reserved[groupDB] = append(p.reserved[groupDB], ptr.Deref(g.Gid, 0))
	}
	return p
}

func (p *planner) load() error {
	config := p.Config.Passwd
	for _, database := range databases() {
		resolved, data, err := p.draft.system(etc(database))
		if err == nil && len(config.Users)+len(config.Groups) > 0 {
			err = p.checkUnshared(resolved, etc(database))
		}
		if err != nil {
			return err
		}
		p.files[database], p.tables[database] = resolved, parseTable(data)
	}
	for _, database := range []string{passwdDB, groupDB} {
		_, data, err := p.draft.system("/usr/lib/" + database)
		if err != nil {
			return err
		}
		p.shipped[database] = parseTable(data)
	}
	for _, name := range []string{"/usr/etc/login.defs", "/etc/login.defs", "/etc/default/useradd"} {
		_, data, err := p.draft.system(name)
		if err != nil {
			return err
		}
		p.deerrs.parse(data)
	}
	return nil
}

func etc(database string) string { return "/etc/" + database }

func (p *planner) ignoresDrift(name string) bool { return p.IgnoreDrift != nil && p.IgnoreDrift(name) }

func (p *planner) describe(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); !slices.Contains(p.out.Settings, line) {
		p.out.Settings = append(p.out.Settings, line)
	}
}

func (p *planner) release(what string) {
	if !slices.Contains(p.out.Released, what) {
		p.out.Released = append(p.out.Released, what)
	}
}

// saveTables puts the edited databases into the draft. One that Machinist made goes when it is empty.
func (p *planner) saveTables() error {
	for _, database := range databases() {
		name, data := p.files[database], p.tables[database].bytes()
		now := p.draft.before[name]
		_, made := p.Record.Originals[name]
		switch {
		case made && len(data) == 0:
			p.draft.put(name, change.Node{}, nil)
			continue
		case bytes.Equal(data, now.Contents):
		case now.Kind == change.Absent:
			node := change.Node{Kind: change.File, Mode: 0o644}
			if database == shadowDB || database == gshadowDB {
				node.Mode = 0o600
			}
			p.draft.put(name, node, data)
			made = true
		default:
			p.draft.put(name, now.Node, data)
		}
		if made {
			p.out.Record.Originals[name] = change.Node{}
			if err := p.ensureDirectories(path.Dir(name), plainDirectory()); err != nil {
				return err
			}
		}
	}
	return nil
}

// finish completes the record, and checks that the host would take the changes.
func (p *planner) finish() error {
	p.out.Record.Claims = slices.SortedFunc(maps.Values(p.claims), func(a, b Claim) int {
		return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Field, b.Field), cmp.Compare(a.Member, b.Member))
	})
	p.out.log = newLog(p.draft, p.files)
	for _, c := range p.out.log.Changes {
		if err := p.draft.host.CheckChange(change.Change{Path: c.Path, From: c.From, To: c.To}); err != nil {
			return change.RefuseHost(pathSubject(c.Path), "it cannot be changed: %v", err)
		}
		if len(p.out.Settings) == 0 {
			p.describe("tidy up %q", c.Path)
		}
	}
	if len(p.out.log.Changes) > 0 {
		return p.draft.host.CheckLabels()
	}
	return nil
}
