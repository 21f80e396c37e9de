package field_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinist-dev/machinist/internal/config/field"
)

func TestField(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Field")
}

var _ = It("names every error of a selector, in a fixed order", func() {
	_, err := field.Selector("spec.s", &metav1.LabelSelector{
		MatchLabels:      map[string]string{"b b": "", "fine": "", "a a": ""},
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "k", Operator: "Near"}},
	})
	Expect(err).To(HaveOccurred())
	Expect(strings.Split(err.Error(), "\n")).To(And(
		HaveEach(HavePrefix("spec.s: ")),
		HaveExactElements(ContainSubstring(`"a a"`), ContainSubstring(`"b b"`), ContainSubstring(`"Near"`)),
	))
})
