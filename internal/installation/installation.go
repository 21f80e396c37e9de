// Package installation knows what Machinist consists of in a cluster, and tells whether
// it may act there: its CRDs are whole, and OpenShift's operator, which has the same ones, is absent.
package installation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
)

// Namespace is where config/ puts Machinist, unless an overlay moves it.
const Namespace = "machinist-system"

// Recheck is how often to look whether a missing CRD is back.
const Recheck = 10 * time.Second

// Labels select all that config/ installs.
func Labels() client.MatchingLabels {
	return client.MatchingLabels{"app.kubernetes.io/name": "machinist"}
}

// Scheme returns a scheme with the built-in kinds and Machinist's.
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	// This fails only for two types of one name, which any test would show.
	utilruntime.Must(errors.Join(
		clientgoscheme.AddToScheme(scheme), mcfgv1.AddToScheme(scheme), machinistv1.AddToScheme(scheme), operatorv1.AddToScheme(scheme),
	))
	return scheme
}

// CRDKind is the kind of a CustomResourceDefinition. Only their metadata is ever read.
func CRDKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}
}

// Kinds returns Machinist's kinds, by the names of their CRDs.
func Kinds() map[string]schema.GroupVersionKind {
	kinds := map[string]schema.GroupVersionKind{}
	add := func(version schema.GroupVersion, kind, plural string) {
		kinds[plural+"."+version.Group] = version.WithKind(kind)
	}
	add(mcfgv1.GroupVersion, "ContainerRuntimeConfig", "containerruntimeconfigs")
	add(mcfgv1.GroupVersion, "ControllerConfig", "controllerconfigs")
	add(mcfgv1.GroupVersion, "KubeletConfig", "kubeletconfigs")
	add(mcfgv1.GroupVersion, "MachineConfig", "machineconfigs")
	add(mcfgv1.GroupVersion, "MachineConfigNode", "machineconfignodes")
	add(mcfgv1.GroupVersion, "MachineConfigPool", "machineconfigpools")
	add(machinistv1.GroupVersion, "NodeMaintenance", "nodemaintenances")
	add(machinistv1.GroupVersion, "RollbackReport", "rollbackreports")
	add(machinistv1.GroupVersion, "RolloutPolicy", "rolloutpolicies")
	add(operatorv1.GroupVersion, "MachineConfiguration", "machineconfigurations")
	return kinds
}

// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=list

// Dismantled says, if a CRD is being deleted or is gone, why nothing may be done.
//
// Deleting a CRD deletes its objects, which must not read as their owners' wish. The CRD
// is marked before the first of them goes, so whatever was read before an empty answer
// from the API server is untouched by that.
func Dismantled(ctx context.Context, live client.Reader) (why string, err error) {
	var crds metav1.PartialObjectMetadataList
	crds.SetGroupVersionKind(CRDKind())
	if err := live.List(ctx, &crds, Labels()); err != nil {
		return "", fmt.Errorf("listing Machinist's CRDs: %w", err)
	}
	lacking := Kinds()
	for _, crd := range crds.Items {
		if crd.DeletionTimestamp.IsZero() {
			delete(lacking, crd.Name)
		}
	}
	if len(lacking) == 0 {
		return "", nil
	}
	return "Nothing is rendered or admitted while the CRD " + slices.Min(slices.Collect(maps.Keys(lacking))) +
		" is being deleted, is missing or lacks the label app.kubernetes.io/name=machinist. Finish removing Machinist; " +
		"or pause the pools, install it again and apply your objects of that kind, which have been deleted, before you resume.", nil
}

// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,resourceNames=rolloutpolicies.machinist.dev,verbs=get

// CheckPolicyCRD fails if the CRD of RolloutPolicy is being deleted or is gone. It is for
// callers too frequent for Dismantled: the API server holds such a list for up to 100 ms.
func CheckPolicyCRD(ctx context.Context, live client.Reader) error {
	const name = "rolloutpolicies.machinist.dev"
	crd := &metav1.PartialObjectMetadata{}
	crd.SetGroupVersionKind(CRDKind())
	switch err := live.Get(ctx, client.ObjectKey{Name: name}, crd); {
	case apierrors.IsNotFound(err) || !crd.DeletionTimestamp.IsZero():
		return fmt.Errorf("the CRD %s is being deleted or is missing, so the pods to wait for are not known", name)
	case err != nil:
		return fmt.Errorf("reading CRD %s: %w", name, err)
	}
	return nil
}

// ErrOpenShift means that the CRDs and the nodes' annotations are another operator's.
var ErrOpenShift = errors.New("this cluster runs OpenShift's Machine Config Operator")

// +kubebuilder:rbac:groups=apps,resources=deployments,resourceNames=machine-config-operator;machine-config-controller,verbs=get

// CheckAlone fails with ErrOpenShift if that operator is installed, also if it is scaled to zero.
func CheckAlone(ctx context.Context, live client.Reader) error {
	for _, name := range []string{"machine-config-operator", "machine-config-controller"} {
		key := client.ObjectKey{Namespace: "openshift-machine-config-operator", Name: name}
		if err := live.Get(ctx, key, &appsv1.Deployment{}); err == nil {
			return fmt.Errorf("%w (Deployment %s), and the two would fight over every node", ErrOpenShift, key)
		} else if !apierrors.IsNotFound(err) {
			return fmt.Errorf("looking for OpenShift's Machine Config Operator: %w", err)
		}
	}
	return nil
}
