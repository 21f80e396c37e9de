package render_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_5"
	"github.com/coreos/ignition/v2/config/v3_5/types"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/ignition"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/test/fixture"
)

// wish is what a config, or the model of a merge, has for a path.
type wish struct {
	Kind     string
	Contents *string
	Mode     *int
}

// layer is a config before it is encoded.
type layer struct {
	Paths     map[string]wish
	Enabled   map[string]bool
	Arguments []string
}

func layers() *rapid.Generator[[]layer] {
	wishes := rapid.Custom(func(t *rapid.T) wish {
		w := wish{Kind: rapid.SampledFrom([]string{"files", "files", "files", "directories", "links"}).Draw(t, "kind")}
		if w.Kind == "files" {
			w.Contents = rapid.Ptr(rapid.StringN(0, 5, -1), true).Draw(t, "contents")
		}
		if w.Kind != "links" {
			w.Mode = rapid.Ptr(rapid.SampledFrom([]int{0, 0o600, 0o755}), true).Draw(t, "mode")
		}
		return w
	})
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) layer {
		return layer{
			Paths:     rapid.MapOfN(rapid.SampledFrom([]string{"/a", "/b", "/c"}), wishes, 0, 3).Draw(t, "paths"),
			Enabled:   rapid.MapOfN(rapid.SampledFrom([]string{"a.service", "b.timer"}), rapid.Bool(), 0, 2).Draw(t, "units"),
			Arguments: rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b=1"}), 0, 2).Draw(t, "arguments"),
		}
	}), 1, 6)
}

// encode draws how each file is compressed and verified, which must not matter.
func encode(t *rapid.T, all []layer) []mcfgv1.MachineConfig {
	var configs []mcfgv1.MachineConfig
	for i, l := range all {
		config := fixture.MachineConfig(fmt.Sprint(i), "worker", func(c *types.Config) {
			for _, path := range []string{"/c", "/a", "/b"} {
				switch w, node := l.Paths[path], (types.Node{Path: path}); w.Kind {
				case "files":
					c.Storage.Files = append(c.Storage.Files, types.File{Node: node, FileEmbedded1: types.FileEmbedded1{Mode: w.Mode, Contents: resource(t, w.Contents)}})
				case "directories":
					c.Storage.Directories = append(c.Storage.Directories, types.Directory{Node: node, DirectoryEmbedded1: types.DirectoryEmbedded1{Mode: w.Mode}})
				case "links":
					c.Storage.Links = append(c.Storage.Links, types.Link{Node: node, LinkEmbedded1: types.LinkEmbedded1{Target: new("/target")}})
				}
			}
			for _, name := range []string{"b.timer", "a.service"} {
				if enabled, set := l.Enabled[name]; set {
					c.Systemd.Units = append(c.Systemd.Units, types.Unit{Name: name, Enabled: &enabled})
				}
			}
		})
		config.Spec.KernelArguments = l.Arguments
		configs = append(configs, *config)
	}
	return configs
}

func resource(t *rapid.T, contents *string) types.Resource {
	if contents == nil {
		return types.Resource{}
	}
	r := ignition.Inline([]byte(*contents))
	if rapid.Bool().Draw(t, "gzip") {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write([]byte(*contents))
		NewWithT(t).Expect(w.Close()).To(Succeed())
		r = ignition.Inline(packed.Bytes())
		r.Compression = new("gzip")
	}
	if rapid.Bool().Draw(t, "hash") {
		r.Verification.Hash = new(fmt.Sprintf("sha256-%x", sha256.Sum256([]byte(*contents))))
	}
	return r
}

// model is the documented merge, written without the library.
func model(all []layer) layer {
	want := layer{Paths: map[string]wish{}, Enabled: map[string]bool{}}
	for _, l := range all {
		for path, w := range l.Paths {
			if earlier := want.Paths[path]; earlier.Kind == w.Kind {
				w.Contents, w.Mode = cmp.Or(w.Contents, earlier.Contents), cmp.Or(w.Mode, earlier.Mode)
			}
			want.Paths[path] = w
		}
		maps.Copy(want.Enabled, l.Enabled)
		want.Arguments = append(want.Arguments, l.Arguments...)
	}
	return want
}

func decode(g Gomega, spec mcfgv1.MachineConfigSpec) layer {
	c, report, err := v3_5.Parse(spec.Config.Raw)
	g.Expect(err).NotTo(HaveOccurred(), report.String())
	got := layer{Paths: map[string]wish{}, Enabled: map[string]bool{}, Arguments: spec.KernelArguments}
	for _, f := range c.Storage.Files {
		w := wish{Kind: "files", Mode: f.Mode}
		if f.Contents.Source != nil {
			data, err := ignition.Contents(f.Contents)
			g.Expect(err).NotTo(HaveOccurred())
			w.Contents = new(string(data))
		}
		got.Paths[f.Path] = w
	}
	for _, d := range c.Storage.Directories {
		got.Paths[d.Path] = wish{Kind: "directories", Mode: d.Mode}
	}
	for _, l := range c.Storage.Links {
		got.Paths[l.Path] = wish{Kind: "links"}
	}
	for _, u := range c.Systemd.Units {
		got.Enabled[u.Name] = *u.Enabled
	}
	return got
}

func TestMergeProperties(t *testing.T) {
	fixture.FixRapidSeed(t)
	property := func(name string, holds func(*rapid.T, Gomega, []layer, func([]mcfgv1.MachineConfig) render.Rendered)) {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			g := NewWithT(t)
			holds(t, g, layers().Draw(t, "layers"), func(configs []mcfgv1.MachineConfig) render.Rendered {
				result, err := render.Render("worker", configs)
				g.Expect(err).NotTo(HaveOccurred())
				return result
			})
		}))
	}
	type renderer = func([]mcfgv1.MachineConfig) render.Rendered

	property("later wins field by field, and contents keep their compression", func(t *rapid.T, g Gomega, all []layer, render renderer) {
		g.Expect(decode(g, render(encode(t, all)).Spec)).To(Equal(model(all)))
	})
	property("the order of the inputs does not matter", func(t *rapid.T, g Gomega, all []layer, render renderer) {
		configs := encode(t, all)
		g.Expect(render(rapid.Permutation(configs).Draw(t, "order"))).To(Equal(render(configs)))
	})
	property("the name depends on the result alone", func(t *rapid.T, g Gomega, all []layer, render renderer) {
		name := render(encode(t, all)).Name
		g.Expect(render(encode(t, []layer{model(all)})).Name).To(Equal(name))
		fewer := all[:rapid.IntRange(1, len(all)).Draw(t, "fewer")]
		sameName := render(encode(t, fewer)).Name == name
		g.Expect(sameName).To(Equal(reflect.DeepEqual(model(fewer), model(all))))
	})
	property("a result can stand in for its inputs", func(t *rapid.T, g Gomega, all []layer, render renderer) {
		configs, n := encode(t, all), rapid.IntRange(1, len(all)).Draw(t, "first")
		first := configs[0]
		first.Spec = render(configs[:n]).Spec
		g.Expect(render(slices.Concat([]mcfgv1.MachineConfig{first}, configs[n:])).Name).To(Equal(render(configs).Name))
	})
}
