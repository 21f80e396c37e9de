package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machinist-dev/machinist/internal/kube/requeue"
)

const (
	// A certificate lasts a year. Its age is checked every checkPeriod.
	renewBefore = 30 * 24 * time.Hour
	checkPeriod = time.Hour

	fieldManager = "machinist-manager"
)

// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingwebhookconfigurations,resourceNames=machinist,verbs=get;list;watch;update
// +kubebuilder:rbac:groups="",namespace=machinist-system,resources=secrets,verbs=get;list;watch;create
// +kubebuilder:rbac:groups="",namespace=machinist-system,resources=secrets,resourceNames=machinist-webhook,verbs=update

// keeper keeps a certificate in the Secret, in memory, and in the webhook's
// caBundle. Every replica runs one: the first write of the Secret wins, and the
// others take what it holds.
//
// It is not a controller, and does not use the manager's cache, because there a
// forbidden watch would keep all controllers from starting.
type keeper struct {
	client    kubernetes.Interface
	namespace string
	current   atomic.Pointer[tls.Certificate]
}

func (k *keeper) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if current := k.current.Load(); current != nil {
		return current, nil
	}
	return nil, errors.New("there is no certificate yet")
}

// run returns when ctx ends.
func (k *keeper) run(ctx context.Context) {
	changed := make(chan struct{}, 1)
	var watches sync.WaitGroup
	defer watches.Wait()
	watches.Go(func() {
		watch(ctx, k.client.CoreV1().RESTClient(), "secrets", k.namespace, SecretName, &corev1.Secret{}, changed)
	})
	watches.Go(func() {
		watch(ctx, k.client.AdmissionregistrationV1().RESTClient(), "validatingwebhookconfigurations", "", ConfigurationName,
			&admissionv1.ValidatingWebhookConfiguration{}, changed)
	})

	failing := false
	for {
		err, wait := k.keep(ctx), requeue.API().Cap
		switch {
		case err == nil:
			failing, wait = false, checkPeriod
		case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), ctx.Err() != nil:
		case !failing:
			failing = true
			logf.FromContext(ctx).Error(err, "Cannot keep the webhook's certificate; retrying quietly")
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(wait):
		}
	}
}

// watch signals each change of one object, until ctx ends.
func watch(ctx context.Context, api rest.Interface, resource, namespace, name string, kind runtime.Object, changed chan<- struct{}) {
	signal := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	source := cache.NewListWatchFromClient(api, resource, namespace, fields.OneTermEqualSelector(metav1.ObjectNameField, name))
	informer := cache.NewSharedInformer(source, kind, 0)
	// These two fail only on an informer that has started. A watch fails for the
	// same causes as keep, whose errors are logged once.
	_ = informer.SetWatchErrorHandler(func(*cache.Reflector, error) {})
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: signal, UpdateFunc: func(_, obj any) { signal(obj) }, DeleteFunc: signal,
	})
	informer.RunWithContext(ctx)
}

// keep does nothing in a cluster where no webhook calls our Service. It reads the
// configuration before the Secret, so a caBundle that another replica has
// renewed meanwhile makes a conflict and is not undone.
func (k *keeper) keep(ctx context.Context) error {
	configurations := k.client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	configuration, err := configurations.Get(ctx, ConfigurationName, metav1.GetOptions{})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	var ours []*admissionv1.WebhookClientConfig
	for i := range configuration.Webhooks {
		if c := &configuration.Webhooks[i].ClientConfig; c.Service != nil && c.Service.Namespace == k.namespace && c.Service.Name == ServiceName {
			ours = append(ours, c)
		}
	}
	if len(ours) == 0 {
		return nil
	}
	chain, err := k.load(ctx)
	if err != nil {
		return fmt.Errorf("keeping Secret %s/%s: %w", k.namespace, SecretName, err)
	}
	stale := false
	for _, c := range ours {
		stale = stale || !bytes.Equal(c.CABundle, chain)
		c.CABundle = chain
	}
	if stale {
		_, err = configurations.Update(ctx, configuration, metav1.UpdateOptions{FieldManager: fieldManager})
	}
	return err
}

// load serves the Secret's certificate, after replacing an invalid one, and
// returns its chain. The chain ends in an authority whose key was never stored.
func (k *keeper) load(ctx context.Context) (chain []byte, _ error) {
	secret, err := k.client.CoreV1().Secrets(k.namespace).Get(ctx, SecretName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: SecretName}, Type: corev1.SecretTypeTLS}
	} else if err != nil {
		return nil, err
	}
	pair, err := k.parse(secret)
	if err != nil {
		if err := k.renew(ctx, secret); err != nil {
			return nil, err
		}
		if pair, err = k.parse(secret); err != nil {
			return nil, err
		}
		logf.FromContext(ctx).Info("Made a certificate for the webhook", "expires", pair.Leaf.NotAfter)
	}
	k.current.Store(&pair)
	return secret.Data[corev1.TLSCertKey], nil
}

// parse ignores a certificate's start time. Otherwise replicas whose clocks disagree
// would replace each other's certificates for ever.
func (k *keeper) parse(secret *corev1.Secret) (tls.Certificate, error) {
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return pair, err
	}
	if time.Until(pair.Leaf.NotAfter) < renewBefore {
		return pair, errors.New("the certificate is due for renewal")
	}
	return pair, pair.Leaf.VerifyHostname(k.host())
}

func (k *keeper) renew(ctx context.Context, secret *corev1.Secret) error {
	chain, key, err := cert.GenerateSelfSignedCertKey(k.host(), nil, nil)
	if err != nil {
		return err
	}
	secret.Data = map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key}
	secrets := k.client.CoreV1().Secrets(k.namespace)
	if secret.UID == "" {
		_, err = secrets.Create(ctx, secret, metav1.CreateOptions{FieldManager: fieldManager})
	} else {
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: fieldManager})
	}
	return err
}

func (k *keeper) host() string { return ServiceName + "." + k.namespace + ".svc" }
