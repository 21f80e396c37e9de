package packages

import (
	"context"
	"slices"
	"strings"

	"github.com/machinist-dev/machinist/internal/host"
)

// dnf drives versions 4 and 5.
type dnf struct {
	host *host.Host
}

func (dnf) Packages(extensions []string) ([]string, error) { return rpmPackages(extensions), nil }

func (dnf) Staged() bool { return false }

// Repair has nothing to do: rpm lists a package only once it is unpacked.
func (dnf) Repair(context.Context) error { return nil }

// keepMetadata makes dnf decide from the lists that Download fetched.
const keepMetadata = "--setopt=*.metadata_expire=-1"

func (d dnf) run(ctx context.Context, program string, args ...string) ([]byte, error) {
	busy := []string{"can't create transaction lock", "Failed to obtain rpm transaction lock", "already locked"}
	return d.host.RunWhenFree(ctx, busy, program, args...)
}

func (d dnf) install(ctx context.Context, names []string, options ...string) ([]byte, error) {
	return d.run(ctx, "dnf", slices.Concat([]string{"install", "--setopt=install_weak_deps=False"}, options, names)...)
}

func (d dnf) Resolve(ctx context.Context, names []string) ([]string, error) {
	return d.resolve(ctx, names, keepMetadata)
}

func (d dnf) resolve(ctx context.Context, names []string, metadata string) ([]string, error) {
	// Declining counts as a failure, so only the output tells whether it resolved.
	output, err := d.install(ctx, names, metadata, "--assumeno")
	if err != nil && !strings.Contains(string(output), "Transaction Summary") {
		return nil, err
	}
	return parseDNF(string(output)).check(names)
}

// parseDNF reads the table of a transaction: headings, a row for each package
// indented by one space, and further in the rest of a long row or what it replaces.
func parseDNF(output string) transaction {
	var t transaction
	var heading, name string
	output, _, _ = strings.Cut(output, "Transaction Summary")
	for line := range strings.Lines(output) {
		fields := strings.Fields(line)
		switch {
		case len(fields) == 0:
		case line[0] != ' ':
			heading = fields[0]
		case fields[0] == "replacing" && len(fields) > 1:
			// Version 5 lists the old version of an upgrade in this way too.
			if fields[1] != name {
				t.removes = append(t.removes, fields[1])
			}
		case line[1] == ' ':
		case strings.HasPrefix(heading, "Removing"):
			t.removes = append(t.removes, fields[0])
		case slices.Contains([]string{"Installing", "Upgrading", "Downgrading"}, strings.TrimSuffix(heading, ":")):
			name = fields[0]
			t.installs = append(t.installs, name)
		}
	}
	return t
}

func (d dnf) Download(ctx context.Context, names []string) error {
	if _, err := d.resolve(ctx, names, "--refresh"); err != nil {
		return err
	}
	_, err := d.install(ctx, names, keepMetadata, "--assumeyes", "--downloadonly")
	return err
}

func (d dnf) Install(ctx context.Context, names []string) error {
	_, err := dnf{d.host.Detached()}.install(ctx, names, keepMetadata, "--assumeyes")
	return err
}

func (d dnf) Remove(ctx context.Context, packages Inventory) error {
	args := []string{"--erase", "--"}
	for _, p := range packages {
		args = append(args, p.id)
	}
	_, err := dnf{d.host.Detached()}.run(ctx, "rpm", args...)
	return err
}

func (d dnf) List(ctx context.Context, candidates []string) (Inventory, error) {
	const format = `%{NAME}\t%{VERSION}-%{RELEASE}\t%{ARCH}\t[%{PROVIDENAME};]\t[%{REQUIRENAME};%{REQUIREVERSION};]\n`
	output, err := d.host.Run(ctx, "rpm", "--query", "--all", "--queryformat="+format)
	if err != nil {
		return nil, err
	}
	rows, err := table("rpm", output, 5)
	if err != nil {
		return nil, err
	}
	var inv Inventory
	for _, row := range rows {
		p := Package{
			Name: row[0], id: row[0] + "-" + row[1] + "." + row[2], State: Installed,
			provides: append(strings.FieldsFunc(row[3], func(r rune) bool { return r == ';' }), row[0]), needs: requirements(row[4]),
		}
		if row[2] == "i686" {
			p.Name, p.foreign = p.Name+".i686", true
		}
		if slices.Contains(candidates, p.Name) {
			// A package can be required by way of one of its files.
			files, err := d.Files(ctx, p)
			if err != nil {
				return nil, err
			}
			p.provides = append(p.provides, files...)
		}
		inv = append(inv, p)
	}
	return inv, nil
}

func (d dnf) Files(ctx context.Context, p Package) ([]string, error) {
	output, err := d.host.Run(ctx, "rpm", "--query", "--list", "--", p.id)
	return pathsIn(output), err
}

// Leftovers is empty: rpm removes a configuration file, or renames it if it was changed.
func (dnf) Leftovers(context.Context, Package) ([]string, error) { return nil, nil }

// requirements reads pairs of name and version. Every name in a boolean
// dependency, such as "(a if b)", is taken to be needed.
func requirements(field string) [][]dependency {
	var all [][]dependency
	for pair := range slices.Chunk(strings.Split(field, ";"), 2) {
		switch {
		case len(pair) < 2:
		case !strings.HasPrefix(pair[0], "("):
			all = append(all, []dependency{{name: pair[0], versioned: pair[1] != ""}})
		default:
			for word := range strings.FieldsSeq(pair[0]) {
				// Names have parentheses of their own, as in "perl(strict)".
				word = strings.TrimLeft(word, "(")
				for strings.HasSuffix(word, ")") && strings.Count(word, ")") > strings.Count(word, "(") {
					word = word[:len(word)-1]
				}
				all = append(all, []dependency{{name: word, versioned: true}})
			}
		}
	}
	return all
}
