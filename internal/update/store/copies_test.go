package store

import (
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// The rest of this package is tested through the engine, in package update.
func TestStore(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Store")
}

var _ = It("limits copies in number and size, except those of the latest update", func() {
	var copies Copies
	add := func(serial uint64, size int64) {
		id := copies.last().ID + 1
		copies = copies.with(Copy{ID: id, Serial: serial, Path: fmt.Sprint("/", id), Size: size})
	}
	for serial := range uint64(2 * maxCopies) {
		add(serial, 1)
	}
	Expect(copies).To(HaveLen(maxCopies))
	add(1000, maxCopyBytes)
	add(1000, maxCopyBytes)
	Expect(copies).To(HaveExactElements(HaveField("Serial", uint64(1000)), HaveField("Serial", uint64(1000))))
	add(1001, 1)
	Expect(copies).To(HaveLen(1))
})
