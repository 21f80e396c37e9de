package requeue_test

import (
	"errors"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/machinist-dev/machinist/internal/kube/requeue"
)

var _ = Describe("Each", func() {
	fault, plea := errors.New("fault"), apierrors.NewTooManyRequests("busy", 3)

	DescribeTable("makes requests until one is throttled", func(answers []error, wantMade int, want error) {
		made := 0
		Expect(requeue.Each(answers, 1, func(_ int, answer error) error { made++; return answer })).To(MatchError(want))
		Expect(made).To(Equal(wantMade))
	},
		Entry("past a failure", []error{fault, nil, nil}, 3, fault),
		Entry("and reports that first", []error{fault, plea, nil}, 2, plea),
	)
})
