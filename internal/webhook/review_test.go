package webhook

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/validate"
)

var _ = It("takes a fault that an edit has only renumbered for an old one", func() {
	first := validate.Finding{Path: "spec.config.storage.files[0].mode", Cause: "is too large"}
	second := validate.Finding{Path: "spec.config.storage.files[1].mode", Cause: "is too large"}
	Expect(addsFault([]validate.Finding{second}, []validate.Finding{first})).To(BeFalse())
	Expect(addsFault([]validate.Finding{second}, []validate.Finding{first, second})).To(BeTrue())
})
