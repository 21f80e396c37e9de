package webhook

import (
	"fmt"
	"net/http"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/machinist-dev/machinist/internal/config/validate"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// Once a request's warnings pass 4,096 characters, the API server cuts each to
// 256 and drops the rest silently. The budget leaves room for a last line.
const (
	maxWarning     = 1024
	warningsBudget = 3600
)

func respond(req admission.Request, report validate.Report) admission.Response {
	subject := fmt.Sprintf("%s %q", req.Kind.Kind, req.Name)
	response := admission.Allowed("")
	switch {
	case len(report.Errors) == 0:
	case req.Operation == admissionv1.Delete:
		response = admission.Denied(report.Err().Error())
	default:
		response.Allowed, response.Result = false, invalid(req, subject, report.Errors)
	}
	return response.WithWarnings(warnings(subject, report.Warnings)...)
}

// invalid has the form of the API server's own refusals, whose causes kubectl
// lists, and which kubectl edit shows in the editor.
func invalid(req admission.Request, subject string, errs []validate.Finding) *metav1.Status {
	details := &metav1.StatusDetails{Group: req.Kind.Group, Kind: req.Kind.Kind, Name: req.Name}
	var lines []string
	for _, f := range errs {
		lines = append(lines, line(subject, f))
		details.Causes = append(details.Causes, metav1.StatusCause{
			Type: metav1.CauseTypeFieldValueInvalid, Field: message.Plain(f.Path), Message: message.Plain(f.Cause),
		})
	}
	return &metav1.Status{
		Code: http.StatusUnprocessableEntity, Reason: metav1.StatusReasonInvalid, Message: strings.Join(lines, "\n"), Details: details,
	}
}

// line names the object, which kubectl does not do for a warning. The API server
// drops a warning that holds a control character.
func line(subject string, f validate.Finding) string {
	return message.Plain(subject + ": " + f.String())
}

func warnings(subject string, findings []validate.Finding) (texts []string) {
	room := warningsBudget
	for i, f := range findings {
		text := message.Clip(line(subject, f), maxWarning)
		if room -= len(text); room < 0 {
			return append(texts, fmt.Sprintf("%s: and %d more; machinist validate lists them all", subject, len(findings)-i))
		}
		texts = append(texts, text)
	}
	return texts
}
