package users

import (
	"context"
	"strconv"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	"k8s.io/utils/ptr"

	"github.com/machinist-dev/machinist/internal/config/change"
)

const notOursToDelete = "the host has this account, and Machinist deletes none that it did not create"

func (p *planner) wantGroup(ctx context.Context, g types.PasswdGroup) error {
	e, from, err := p.lookup(ctx, groupDB, g.Name)
	if err != nil {
		return err
	}
	at := Place{Database: groupDB, Name: g.Name}
	if !ptr.Deref(g.ShouldExist, true) {
		if _, ours := p.had[at]; from != nowhere && (!ours || p.shipped[groupDB].get(g.Name) != nil) {
			return change.RefuseHost(groupField(g.Name, "shouldExist"), notOursToDelete)
		}
		return nil
	}
	switch known := p.keepGroup(g.Name); {
	case from == nowhere && known && p.ignoresDrift(etc(groupDB)):
	case from == nowhere:
		if err := p.createGroup(ctx, g); err != nil {
			return err
		}
	case g.Gid != nil && e.field(idField) != strconv.Itoa(*g.Gid):
		return change.RefuseHost(groupField(g.Name, "gid"), "the group has the ID %s, which its files would keep", e.field(idField))
	}
	if hash := ptr.Deref(g.PasswordHash, ""); hash != "" {
		if from == remote {
			return change.RefuseHost(groupField(g.Name, "passwordHash"), "the group comes from a directory service")
		}
		p.claimPassword(groupDB, gshadowDB, entry{g.Name, "!", "", e.field(membersField)}, hash)
	}
	return nil
}

// keepGroup keeps a group that Machinist added, and reports whether it is one.
func (p *planner) keepGroup(name string) bool {
	ours := p.keep(Place{Database: groupDB, Name: name})
	if ours && p.hasGroupShadows() {
		p.keep(Place{Database: gshadowDB, Name: name})
	}
	return ours
}

// hasGroupShadows reports whether the host has a gshadow of its own, which then lists every group.
func (p *planner) hasGroupShadows() bool {
	name := p.files[gshadowDB]
	_, made := p.Record.Originals[name]
	return !made && p.draft.before[name].Kind == change.File
}

func (p *planner) createGroup(ctx context.Context, g types.PasswdGroup) (err error) {
	subject, gid := groupField(g.Name, "gid"), ptr.Deref(g.Gid, 0)
	if g.Gid != nil {
		err = p.checkUnused(ctx, subject, groupDB, gid)
	} else {
		// A group that somebody has deleted gets its files back.
		former, _ := parseEntry(p.had[Place{Database: groupDB, Name: g.Name}].Wanted).number(idField)
		gid, err = p.allocate(ctx, subject, groupDB, ptr.Deref(g.System, false), former)
	}
	if err != nil {
		return err
	}
	p.claimGroup(entry{g.Name, "x", strconv.Itoa(gid), ""})
	p.out.Created = append(p.out.Created, g.Name)
	p.describe("create group %s", g.Name)
	return nil
}

func (p *planner) claimGroup(e entry) {
	if p.claimEntry(groupDB, e) && p.hasGroupShadows() {
		p.claimEntry(gshadowDB, entry{e[0], "!", "", e.field(membersField)})
	}
}

// needGroup finds a group that a user's entry refers to.
func (p *planner) needGroup(ctx context.Context, subject, group string) (entry, source, error) {
	e, from, err := p.lookup(ctx, groupDB, group)
	switch {
	case err != nil:
		return nil, nowhere, err
	case from != nowhere:
		p.keepGroup(e[0])
	case !p.PackagesAhead:
		return nil, nowhere, change.RefuseHost(subject, "the host has no group %q; list it under passwd.groups", group)
	}
	return e, from, nil
}

func (p *planner) wantMemberships(ctx context.Context, u types.PasswdUser) error {
	subject := userField(u.Name, "groups")
	for _, group := range u.Groups {
		if p.ignoresDrift(etc(groupDB)) && p.keep(Place{Database: groupDB, Name: string(group), Field: membersField, Member: u.Name}) {
			p.keepGroup(string(group))
			p.keep(Place{Database: gshadowDB, Name: string(group), Field: membersField, Member: u.Name})
			continue
		}
		e, from, err := p.needGroup(ctx, subject, string(group))
		switch {
		case err != nil:
			return err
		case from == nowhere:
			p.describe("add user %s to group %s", u.Name, group)
			continue
		case from == remote:
			return change.RefuseHost(subject, "group %q comes from a directory service", group)
		case from == shipped:
			// /usr is read-only on such a host, and a copy in /etc takes precedence.
			p.claimGroup(e)
		}
		p.claimMember(groupDB, e[0], u.Name)
		if p.tables[gshadowDB].get(e[0]) != nil {
			p.claimMember(gshadowDB, e[0], u.Name)
		}
	}
	return nil
}
