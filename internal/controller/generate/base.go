package generate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/render"
)

// The base configs 00-master and 00-worker follow the ControllerConfig, whose status says when they do.

// secretPollInterval is how often a pull secret that no watch covers is read.
const secretPollInterval = 30 * time.Second

// BaseReconciler reconciles the one ControllerConfig.
type BaseReconciler struct {
	Client client.Client
	// Live serves every read of a pass. Passes are rare, and one made from a
	// stale cache would put old settings back and have them rolled out.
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
		if err := r.report(ctx, cc, running); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
	}

	err := r.sync(ctx, cc)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return reconcile.Result{}, err
	}
	if err := r.report(ctx, cc, finished(err)); err != nil {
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

// inputError is a failure that lasts until somebody changes something.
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
	for i := range configs {
		if err := r.write(ctx, &configs[i]); err != nil {
			return fmt.Errorf("writing MachineConfig %s: %w", configs[i].Name, err)
		}
	}
	return nil
}

// pullSecretKey has no name if there is no pull secret.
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

// write creates or restores a base config. Other people's labels and annotations stay.
func (r *BaseReconciler) write(ctx context.Context, want *mcfgv1.MachineConfig) error {
	want.Annotations[mcfgv1.GeneratedByControllerVersionAnnotation] = r.Version
	have := &mcfgv1.MachineConfig{}
	err := r.Live.Get(ctx, client.ObjectKeyFromObject(want), have)
	if apierrors.IsNotFound(err) {
		return r.Client.Create(ctx, want)
	}
	if err != nil {
		return err
	}
	next := have.DeepCopy()
	next.OwnerReferences = want.OwnerReferences
	next.Labels = labels.Merge(have.Labels, want.Labels)
	next.Annotations = map[string]string{}
	maps.Copy(next.Annotations, have.Annotations)
	maps.Copy(next.Annotations, want.Annotations)
	// The API server reorders JSON keys, so the bytes cannot be compared.
	if digest, err := render.Digest(have.Spec); err != nil || digest != want.Annotations[v1alpha1.DigestAnnotation] {
		next.Spec = want.Spec
	}
	if equality.Semantic.DeepEqual(have, next) {
		return nil
	}
	// If it was deleted since the read, its event brings another pass.
	if err := r.Client.Update(ctx, next); err != nil {
		return client.IgnoreNotFound(err)
	}
	logf.FromContext(ctx).Info("Updated a base config", "machineConfig", want.Name)
	return nil
}
