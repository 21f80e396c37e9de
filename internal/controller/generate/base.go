package generate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// secretPollInterval is how often a pull secret that no watch covers is read.
const secretPollInterval = 30 * time.Second

// BaseReconciler reconciles the one ControllerConfig.
type BaseReconciler struct {
	Client client.Client
	// Live does all reads. Reconciles are rare, and a stale cache would
	// bring old settings back and roll them out.
	Live client.Reader
	// Namespace is the one whose Secrets are watched.
	Namespace string
	// Version is recorded on each config.
	Version string
}

// Reconcile writes the base configs and reports the outcome.
func (r *BaseReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	cc := &mcfgv1.ControllerConfig{}
	if err := r.Live.Get(ctx, req.NamespacedName, cc); err != nil || !cc.DeletionTimestamp.IsZero() {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if cc.Status.ObservedGeneration != cc.Generation {
		running, now := slices.Clone(cc.Status.Conditions), metav1.Now()
		running.Set(mcfgv1.TemplateControllerRunning, true, "Generating", "", now)
		running.Set(mcfgv1.TemplateControllerCompleted, false, "Generating", "", now)
		if err := r.report(ctx, cc, running); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
	}

	err := r.sync(ctx, cc)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return reconcile.Result{}, err
	}
	if err := r.report(ctx, cc, finished(cc, err)); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if _, lasting := errors.AsType[*inputError](err); err != nil && !lasting {
		return reconcile.Result{}, err
	}
	if key := r.pullSecretKey(cc); key.Name != "" && key.Namespace != r.Namespace {
		return reconcile.Result{RequeueAfter: secretPollInterval}, nil
	}
	return reconcile.Result{}, nil
}

// inputError is an error that no retry fixes.
type inputError struct {
	reason string
	error
}

func (r *BaseReconciler) sync(ctx context.Context, cc *mcfgv1.ControllerConfig) error {
	secret, err := r.pullSecret(ctx, r.pullSecretKey(cc))
	if err != nil {
		return err
	}
	configs, err := generate.BaseConfigs(cc, secret)
	if err != nil {
		return &inputError{"InvalidSpec", err}
	}
	for _, want := range configs {
		have := &mcfgv1.MachineConfig{}
		if err = r.Live.Get(ctx, client.ObjectKeyFromObject(&want), have); apierrors.IsNotFound(err) {
			err = write(ctx, r.Client, &want, nil, r.Version)
		} else if err == nil {
			// If it was deleted since the read, that event starts another reconcile.
			err = client.IgnoreNotFound(write(ctx, r.Client, &want, have, r.Version))
		}
		if err != nil {
			return fmt.Errorf("writing MachineConfig %s: %w", want.Name, err)
		}
	}
	return nil
}

// pullSecretKey returns an empty key if there is no pull secret.
func (r *BaseReconciler) pullSecretKey(cc *mcfgv1.ControllerConfig) client.ObjectKey {
	if cc.Spec.PullSecret == nil {
		return client.ObjectKey{}
	}
	return client.ObjectKey{Namespace: cmp.Or(cc.Spec.PullSecret.Namespace, r.Namespace), Name: cc.Spec.PullSecret.Name}
}

func (r *BaseReconciler) pullSecret(ctx context.Context, key client.ObjectKey) (*corev1.Secret, error) {
	if key.Name == "" {
		return nil, nil
	}
	if len(validation.IsDNS1123Subdomain(key.Name))+len(validation.IsDNS1123Label(key.Namespace)) > 0 {
		return nil, &inputError{"InvalidSpec", errors.New("spec.pullSecret: name and namespace must be valid names of a Secret and a namespace")}
	}
	secret := &corev1.Secret{}
	switch err := r.Live.Get(ctx, key, secret); {
	case apierrors.IsNotFound(err):
		return nil, &inputError{"PullSecretMissing", fmt.Errorf("spec.pullSecret: Secret %s does not exist; create it, or remove the field", key)}
	case apierrors.IsForbidden(err) && key.Namespace != r.Namespace:
		return nil, &inputError{"PullSecretForbidden", fmt.Errorf(
			"spec.pullSecret: the manager may not read Secret %[1]s/%[2]s; move it to namespace %[3]s, or grant a Role: "+
				"kubectl -n %[1]s create role machinist-pull-secret --verb=get --resource=secrets --resource-name=%[2]s && "+
				"kubectl -n %[1]s create rolebinding machinist-pull-secret --role=machinist-pull-secret --serviceaccount=%[3]s:machinist-manager",
			key.Namespace, key.Name, r.Namespace)}
	case err != nil:
		return nil, fmt.Errorf("reading Secret %s: %w", key, err)
	}
	return secret, nil
}

// report saves the status if it changed. The resource version keeps it from being attached to a newer spec.
func (r *BaseReconciler) report(ctx context.Context, cc *mcfgv1.ControllerConfig, conditions mcfgv1.Conditions) error {
	status := mcfgv1.ControllerConfigStatus{ObservedGeneration: cc.Generation, Conditions: conditions, ControllerCertificates: generate.Certificates(cc.Spec)}
	if equality.Semantic.DeepEqual(cc.Status, status) {
		return nil
	}
	cc.Status = status
	return r.Client.Status().Update(ctx, cc)
}

func finished(cc *mcfgv1.ControllerConfig, err error) mcfgv1.Conditions {
	reason, success, failure := "Generated", "", ""
	if input, ok := errors.AsType[*inputError](err); ok {
		reason, failure = input.reason, err.Error()
	} else if err != nil {
		reason, failure = "APIError", retrying(err)
	} else if fields := generate.WithoutEffect(cc.Spec); len(fields) > 0 {
		success = "These fields have no effect outside OpenShift: " + strings.Join(fields, ", ") + "."
	}
	conditions, now := slices.Clone(cc.Status.Conditions), metav1.Now()
	conditions.Set(mcfgv1.TemplateControllerRunning, false, reason, "", now)
	conditions.Set(mcfgv1.TemplateControllerCompleted, err == nil, reason, success, now)
	conditions.Set(mcfgv1.TemplateControllerFailing, err != nil, reason, message.Clip(failure, maxMessage), now)
	return conditions
}
