package ignition_test

import (
	"github.com/coreos/ignition/v2/config/v3_5"
	"github.com/coreos/ignition/v2/config/v3_5/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/machinist-dev/machinist/internal/config/ignition"
)

// anyConfig draws from few names, so that entries collide. It leaves out
// compression, hashes and owners, where Merge departs from the library.
func anyConfig(t *rapid.T) types.Config {
	some := func(names ...string) []string {
		return rapid.SliceOfDistinct(rapid.SampledFrom(names), rapid.ID).Draw(t, "names")
	}
	text := rapid.Ptr(rapid.SampledFrom([]string{"data:,a", "data:,b"}), true)
	mode, flag := rapid.Ptr(rapid.IntRange(0, 0o777), true), rapid.Ptr(rapid.Bool(), true)

	c := ignition.Empty()
	for _, path := range some("/a", "/b", "/c", "/d") {
		node := types.Node{Path: path, Overwrite: flag.Draw(t, "overwrite")}
		switch rapid.IntRange(0, 3).Draw(t, "kind") {
		case 2:
			c.Storage.Directories = append(c.Storage.Directories, types.Directory{Node: node, DirectoryEmbedded1: types.DirectoryEmbedded1{Mode: mode.Draw(t, "mode")}})
		case 3:
			c.Storage.Links = append(c.Storage.Links, types.Link{Node: node, LinkEmbedded1: types.LinkEmbedded1{Target: text.Draw(t, "target")}})
		default:
			c.Storage.Files = append(c.Storage.Files, types.File{Node: node, FileEmbedded1: types.FileEmbedded1{
				Mode: mode.Draw(t, "mode"), Contents: types.Resource{Source: text.Draw(t, "source")},
			}})
		}
	}
	for _, name := range some("a.service", "b.service") {
		unit := types.Unit{Name: name, Enabled: flag.Draw(t, "enabled"), Contents: text.Draw(t, "contents")}
		for _, dropin := range some("1.conf", "2.conf") {
			unit.Dropins = append(unit.Dropins, types.Dropin{Name: dropin, Contents: text.Draw(t, "contents")})
		}
		c.Systemd.Units = append(c.Systemd.Units, unit)
	}
	for _, name := range some("core", "ops") {
		user := types.PasswdUser{Name: name, PasswordHash: text.Draw(t, "hash")}
		for _, key := range some("k1", "k2", "k3") {
			user.SSHAuthorizedKeys = append(user.SSHAuthorizedKeys, types.SSHAuthorizedKey(key))
		}
		c.Passwd.Users = append(c.Passwd.Users, user)
	}
	return c
}

var _ = Describe("Merge", func() {
	It("agrees with the library, order included", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			configs := rapid.SliceOfN(rapid.Custom(anyConfig), 0, 6).Draw(t, "configs")
			want := ignition.Empty()
			for _, c := range configs {
				want = v3_5.Merge(want, c)
			}
			NewWithT(t).Expect(asJSON(ignition.Merge(configs...))).To(MatchJSON(asJSON(want)))
		})
	})

	It("keeps contents, compression and hash together", func() {
		packed := mustParse("3.5.0", file("mode: 0600"))
		packed.Storage.Files[0].Contents = gzipped([]byte("old"))
		packed.Storage.Files[0].Contents.Verification.Hash = new("sha256-cba06b5736faf67e54b07b561eae94395e774c517a7d910a54369e1263ccfbd4")

		modeOnly := ignition.Merge(packed, mustParse("3.5.0", file(`mode: 0644, contents: {compression: ""}`))).Storage.Files[0]
		Expect(modeOnly.Mode).To(HaveValue(Equal(0o644)))
		Expect(ignition.Contents(modeOnly.Contents)).To(BeEquivalentTo("old"))

		Expect(ignition.Merge(packed, mustParse("3.5.0", file(`contents: {source: "data:,new"}`)))).
			To(meaning(file(`mode: 0600, contents: {source: "data:,new"}`)))
	})

	It("replaces an owner whole", func() {
		Expect(ignition.Merge(mustParse("3.5.0", file(`user: {id: 7}, group: {id: 8}`)), mustParse("3.5.0", file(`user: {name: app}`)))).
			To(meaning(file(`user: {name: app}, group: {id: 8}`)))
	})
})
