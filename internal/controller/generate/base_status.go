package generate

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// stage sets the conditions for one moment of a pass.
type stage func(cc *mcfgv1.ControllerConfig, now metav1.Time)

func running(cc *mcfgv1.ControllerConfig, now metav1.Time) {
	cc.Status.Conditions.Set(mcfgv1.TemplateControllerRunning, true, "Generating", "", now)
	cc.Status.Conditions.Set(mcfgv1.TemplateControllerCompleted, false, "Generating", "", now)
}

func finished(err error) stage {
	return func(cc *mcfgv1.ControllerConfig, now metav1.Time) {
		reason, success, failure := "Generated", "", ""
		if err != nil {
			reason, failure = explain(err)
		} else if fields := generate.WithoutEffect(cc.Spec); len(fields) > 0 {
			success = "These fields have no effect outside OpenShift: " + strings.Join(fields, ", ") + "."
		}
		cc.Status.Conditions.Set(mcfgv1.TemplateControllerRunning, false, reason, "", now)
		cc.Status.Conditions.Set(mcfgv1.TemplateControllerCompleted, err == nil, reason, success, now)
		cc.Status.Conditions.Set(mcfgv1.TemplateControllerFailing, err != nil, reason, message.Clip(failure, maxMessage), now)
	}
}

func explain(err error) (reason, text string) {
	if input, ok := errors.AsType[*inputError](err); ok {
		return input.reason, err.Error()
	}
	// Its text varies, and each new status would start a pass ahead of the backoff.
	if _, ok := errors.AsType[*url.Error](err); ok {
		return "APIError", "The API server did not answer. Retrying."
	}
	return "APIError", err.Error()
}

// report saves the status if it changed. The resource version keeps it from
// being attached to a newer spec.
func (r *BaseReconciler) report(ctx context.Context, cc *mcfgv1.ControllerConfig, set stage) error {
	before := cc.Status.DeepCopy()
	cc.Status.ObservedGeneration = cc.Generation
	cc.Status.ControllerCertificates = generate.Certificates(cc.Spec)
	set(cc, metav1.Now())
	if equality.Semantic.DeepEqual(before, &cc.Status) {
		return nil
	}
	return r.Client.Status().Update(ctx, cc)
}
