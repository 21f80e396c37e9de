package harness

import (
	"github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
)

// HaveCondition matches a status with that condition, whose message has all the given parts.
func HaveCondition(t mcfgv1.ConditionType, holds bool, parts ...string) types.GomegaMatcher {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	return gomega.HaveField("Conditions", gomega.ContainElement(gomega.And(
		gomega.HaveField("Type", t), gomega.HaveField("Status", status), saying(parts))))
}

// HaveNotice matches a pool's status with that notice, whose message has all the given parts.
func HaveNotice(reason mcfgv1.NoticeReason, parts ...string) types.GomegaMatcher {
	return gomega.HaveField("Notices", gomega.ContainElement(gomega.And(gomega.HaveField("Reason", reason), saying(parts))))
}

// BeDrained matches the state of a node that is cordoned and drained.
func BeDrained() types.GomegaMatcher {
	return gomega.HaveField("Drained()", true)
}

// BeDoneAt matches the state of a node that has reached a config.
func BeDoneAt(config string) types.GomegaMatcher {
	return gomega.And(gomega.HaveField("Done()", true), gomega.HaveField("Current", config))
}

func saying(parts []string) types.GomegaMatcher {
	all := make([]types.GomegaMatcher, len(parts))
	for i, part := range parts {
		all[i] = gomega.ContainSubstring(part)
	}
	return gomega.HaveField("Message", gomega.And(all...))
}
