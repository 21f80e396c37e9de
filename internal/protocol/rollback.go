package protocol

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// Redacted returns the part of a rollback that may be on the Node. Every kubelet and
// many add-ons read Nodes, so that has no journal lines and no output of a program.
func Redacted(r machinistv1.Rollback) machinistv1.Rollback {
	r.Reason, r.Journal = message.WithoutOutput(r.Reason), nil
	return r
}

// RollbackReport returns the object that holds all of a node's rollback.
func RollbackReport(node *corev1.Node, r machinistv1.Rollback) *machinistv1.RollbackReport {
	return &machinistv1.RollbackReport{
		ObjectMeta: metav1.ObjectMeta{
			Name:            node.Name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
		},
		Rollback: r,
	}
}

// SplitRollback migrates a Node on which an earlier release stored a whole rollback. It
// returns a redacted copy of the Node and the report to keep, or nils if there is nothing to move.
func SplitRollback(node *corev1.Node) (*corev1.Node, *machinistv1.RollbackReport) {
	var whole machinistv1.Rollback
	if text := node.Annotations[machinistv1.RollbackAnnotation]; text == "" || json.Unmarshal([]byte(text), &whole) != nil {
		return nil, nil
	}
	rest := Redacted(whole)
	text, err := json.Marshal(rest)
	if err != nil || (len(whole.Journal) == 0 && rest.Reason == whole.Reason) {
		return nil, nil
	}
	redacted := node.DeepCopy()
	redacted.Annotations[machinistv1.RollbackAnnotation] = string(text)
	if reason, found := node.Annotations[mcfgv1.ReasonAnnotation]; found {
		redacted.Annotations[mcfgv1.ReasonAnnotation] = strings.Replace(reason, whole.Reason, rest.Reason, 1)
	}
	return redacted, RollbackReport(node, whole)
}
