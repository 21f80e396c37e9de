package users

import (
	"context"
	"path"
	"slices"
	"strconv"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	"k8s.io/utils/ptr"

	"github.com/machinist-dev/machinist/internal/config/change"
)

// createUser adds a user as useradd would with no options but those that cannot
// change later. It returns nil for one whose primary group a package may yet bring.
func (p *planner) createUser(ctx context.Context, u types.PasswdUser) (entry, error) {
	p.out.Created = append(p.out.Created, u.Name)
	p.describe("create user %s", u.Name)
	if u.Name == "root" {
		return p.addRoot(), nil
	}
	uid, err := p.newUID(ctx, u)
	if err != nil {
		return nil, err
	}
	gid, err := p.newPrimaryGroup(ctx, u, uid)
	if err != nil || gid == "" {
		return nil, err
	}
	home := path.Clean(ptr.Deref(u.HomeDir, path.Join("/", p.deerrs.text("HOME", "/home"), u.Name)))
	e := entry{u.Name, "x", strconv.Itoa(uid), gid, "", home, p.deerrs.text("SHELL", "/bin/sh")}
	p.tables[passwdDB].add(slices.Clone(e))

	const secondsPerDay = 24 * 60 * 60
	shadow := blankShadow(u.Name)
	shadow[2] = strconv.FormatInt(p.Now.Unix()/secondsPerDay, 10)
	if !ptr.Deref(u.System, false) {
		copy(shadow[3:], entry{p.deerrs.days("PASS_MIN_DAYS"), p.deerrs.days("PASS_MAX_DAYS"), p.deerrs.days("PASS_WARN_AGE")})
	}
	// A password that is left from an earlier user of that name must not open the new account.
	p.tables[shadowDB].remove(u.Name)
	p.tables[shadowDB].add(shadow)

	a, err := accountOf(u.Name, e)
	if err != nil || ptr.Deref(u.NoCreateHome, false) {
		return e, err
	}
	return e, p.createHome(a)
}

// addRoot adds root to a bare folder. Root must never be locked, so its entries
// are removed when the config stops listing it.
func (p *planner) addRoot() entry {
	e := entry{"root", "x", "0", "0", "", "/root", "/bin/sh"}
	p.claimEntry(passwdDB, e)
	p.claimEntry(shadowDB, blankShadow("root"))
	p.claimGroup(entry{"root", "x", "0", ""})
	return e
}

// keepRoot keeps what addRoot has added.
func (p *planner) keepRoot(name string) {
	if p.keep(Place{Database: passwdDB, Name: name}) {
		p.keep(Place{Database: shadowDB, Name: name})
		p.keepGroup(name)
	}
}

func (p *planner) newUID(ctx context.Context, u types.PasswdUser) (int, error) {
	subject := userField(u.Name, "uid")
	if u.UID != nil {
		return *u.UID, p.checkUnused(ctx, subject, passwdDB, *u.UID)
	}
	// A user whom somebody has deleted gets its files back.
	return p.allocate(ctx, subject, passwdDB, ptr.Deref(u.System, false), p.Record.Users[u.Name].UID)
}

// newPrimaryGroup returns the ID of a new user's group, which it creates if the host gives each user a group.
func (p *planner) newPrimaryGroup(ctx context.Context, u types.PasswdUser, uid int) (string, error) {
	subject := userField(u.Name, "primaryGroup")
	if u.PrimaryGroup != nil {
		e, _, err := p.needGroup(ctx, subject, *u.PrimaryGroup)
		return e.field(idField), err
	}
	if ptr.Deref(u.NoUserGroup, false) || p.deerrs.text("USERGROUPS_ENAB", "yes") != "yes" {
		group := p.deerrs.text("GROUP", "100")
		if _, numeric := (entry{group}).number(0); numeric {
			return group, nil
		}
		e, _, err := p.needGroup(ctx, subject, group)
		return e.field(idField), err
	}
	e, from, err := p.lookup(ctx, groupDB, u.Name)
	listed := slices.ContainsFunc(p.Config.Passwd.Groups, func(g types.PasswdGroup) bool { return g.Name == u.Name })
	switch {
	case err != nil:
		return "", err
	case from != nowhere && (listed || p.Record.Users[u.Name].Created):
		return e.field(idField), nil
	case from != nowhere:
		// A user called sudo or docker must not get that group's powers by accident.
		return "", change.RefuseHost(subject, "the host already has a group %q; name it here if the user is to be in it", u.Name)
	}
	gid, err := p.allocate(ctx, subject, groupDB, ptr.Deref(u.System, false), uid)
	if err != nil {
		return "", err
	}
	p.tables[groupDB].add(entry{u.Name, "x", strconv.Itoa(gid), ""})
	if p.hasGroupShadows() && p.tables[gshadowDB].get(u.Name) == nil {
		p.tables[gshadowDB].add(entry{u.Name, "!", "", ""})
	}
	return strconv.Itoa(gid), nil
}

func (p *planner) homeDirectory(a account) change.Node {
	mode := p.deerrs.number("HOME_MODE", 0o777&^p.deerrs.number("UMASK", 0o022))
	return a.owns(change.Node{Kind: change.Directory, Mode: uint32(mode & 0o7777)})
}

// createHome makes a new user's home from the skeleton. One that exists is left as it is.
func (p *planner) createHome(a account) error {
	home, err := p.draft.resolve(a.home + "/")
	if err != nil {
		return err
	}
	if now, err := p.draft.get(home); err != nil || now.Kind != change.Absent {
		return err
	}
	if err := p.CheckHome(a.home); err != nil {
		return err
	}
	if _, err := p.makeDirectories(home, p.homeDirectory(a)); err != nil {
		return err
	}
	skeleton, err := p.draft.resolve(path.Join("/", p.deerrs.text("SKEL", "/etc/skel")))
	if err != nil {
		return err
	}
	return p.copyTree(skeleton, home, a)
}

func (p *planner) copyTree(from, to string, a account) error {
	names, err := p.draft.host.ReadDir(from)
	if err != nil {
		return err
	}
	for _, name := range names {
		source, target := path.Join(from, name), path.Join(to, name)
		g, err := p.draft.get(source)
		if err != nil {
			return err
		}
		if g.TooLarge || g.Kind == change.Special {
			return change.RefuseHost(pathSubject(source), "it cannot be copied to a new home: it is too large, or not a file")
		}
		if _, err := p.draft.get(target); err != nil {
			return err
		}
		p.draft.put(target, a.owns(change.Node{Kind: g.Kind, Mode: g.Mode, Target: g.Target}), g.Contents)
		if g.Kind == change.Directory {
			if err := p.copyTree(source, target, a); err != nil {
				return err
			}
		}
	}
	return nil
}
