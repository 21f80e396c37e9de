package install_test

import (
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machinist-dev/machinist/internal/kube/install"
	"github.com/machinist-dev/machinist/test/fixture"
)

// defaultManifests is config/default as one text.
var defaultManifests = sync.OnceValue(func() string { return kubectl("kustomize", "config/default") })

// defaultObjects lacks the webhook, which has no server here and would only slow each write down.
var defaultObjects = sync.OnceValue(func() []*unstructured.Unstructured {
	return objectsIn(defaultManifests(), "ValidatingWebhookConfiguration")
})

func objectsIn(manifests, exceptKind string) (objects []*unstructured.Unstructured) {
	GinkgoHelper()
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		Expect(err).NotTo(HaveOccurred())
		if object.GetKind() != exceptKind {
			objects = append(objects, object)
		}
	}
}

// stored returns an object's metadata, which is empty if it does not exist.
func stored(object *unstructured.Unstructured) *metav1.PartialObjectMetadata {
	GinkgoHelper()
	found := &metav1.PartialObjectMetadata{}
	found.SetGroupVersionKind(object.GroupVersionKind())
	Expect(client.IgnoreNotFound(cluster.Client.Get(cluster.Ctx, client.ObjectKeyFromObject(object), found))).To(Succeed())
	return found
}

// installedVersions are the resourceVersions that installMachinist last wrote.
var installedVersions = map[*unstructured.Unstructured]string{}

type warnings []string

func (w *warnings) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }

// installMachinist applies config/default, and expects no warning. It writes only what a spec has
// changed or deleted, because kubectl, and any write of a CRD, cost the API server seconds.
func installMachinist() {
	GinkgoHelper()
	var heard warnings
	config := rest.CopyConfig(cluster.Config)
	config.WarningHandler = &heard
	admin, err := client.New(config, client.Options{Scheme: cluster.Client.Scheme(), Mapper: cluster.Client.RESTMapper()})
	Expect(err).NotTo(HaveOccurred())

	var newCRDs []string
	for _, object := range defaultObjects() {
		now := stored(object)
		exists, isCRD := now.UID != "", object.GroupVersionKind() == install.CRDKind()
		if exists && (isCRD || now.ResourceVersion == installedVersions[object]) {
			continue
		}
		// An apply would keep the fields that the spec has added.
		if exists && object.GetKind() != "Namespace" {
			cluster.Delete(object)
		}
		applied := object.DeepCopy()
		Expect(admin.Apply(cluster.Ctx, client.ApplyConfigurationFromUnstructured(applied), client.FieldOwner("kubectl"))).To(Succeed())
		if installedVersions[object] = applied.GetResourceVersion(); isCRD {
			newCRDs = append(newCRDs, object.GetName())
		}
	}
	Expect(heard).To(BeEmpty(), "the API server's warnings about config/default")
	if len(newCRDs) > 0 {
		awaitKinds()
	}
	for _, name := range newCRDs {
		Eventually(backdate).WithArguments(name).Should(Succeed())
	}
}

// backdate makes a CRD look old. For the first 5 s of a CRD, the API server delays each create by 2 s.
func backdate(name string) error {
	definition, err := fixture.Read(cluster.Ctx, cluster.Client, crd(name))
	if err != nil {
		return err
	}
	for i := range definition.Status.Conditions {
		definition.Status.Conditions[i].LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Minute))
	}
	return cluster.Client.Status().Update(cluster.Ctx, definition)
}

// awaitKinds waits until a new client would find all of Machinist's kinds.
func awaitKinds() {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		_, lists, err := discovery.NewDiscoveryClientForConfigOrDie(cluster.Config).ServerGroupsAndResources()
		g.Expect(err).NotTo(HaveOccurred())
		served := map[schema.GroupVersionKind]bool{}
		for _, list := range lists {
			for _, resource := range list.APIResources {
				served[schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind)] = true
			}
		}
		for _, kind := range install.Kinds() {
			g.Expect(served[kind]).To(BeTrue(), kind.Kind)
		}
	}).Should(Succeed())
}
