package generate

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
)

var registryHost = regexp.MustCompile(`^([A-Za-z0-9_][A-Za-z0-9_.-]*|\[[0-9A-Fa-f:.]{2,45}\])(:[0-9]{1,5})?$`)

// trustFiles returns the files for both Debian and Red Hat hosts, since one pool may hold both.
func trustFiles(spec mcfgv1.ControllerConfigSpec) ([]types.File, error) {
	certs, err := parseBundle(spec.AdditionalTrustBundle)
	if err != nil {
		return nil, fmt.Errorf("spec.additionalTrustBundle: %w", err)
	}
	if len(certs) == 0 {
		return nil, nil
	}
	certs = distinct(certs)
	files := []types.File{file("/etc/pki/ca-trust/source/anchors/machinist-ca-bundle.crt", 0o644, encode(certs...))}
	// Debian's update-ca-certificates takes one certificate from each file.
	for _, cert := range certs {
		fingerprint := sha256.Sum256(cert.Raw)
		files = append(files, file(fmt.Sprintf("/usr/local/share/ca-certificates/machinist-%x.crt", fingerprint[:8]), 0o644, encode(cert)))
	}
	return files, nil
}

func registryFiles(spec mcfgv1.ControllerConfigSpec) ([]types.File, error) {
	var errs []error
	byHost := map[string][]*x509.Certificate{}
	collect := func(field string, bundles []mcfgv1.ImageRegistryBundle) {
		for i, bundle := range bundles {
			host := strings.ReplaceAll(bundle.File, "..", ":")
			if len(host) > 247 || !registryHost.MatchString(host) {
				errs = append(errs, fmt.Errorf("spec.%s[%d].file: must be a host name, such as example.com or, with a port, example.com..5000", field, i))
			}
			certs, err := parseBundle(bundle.Data)
			if err != nil {
				errs = append(errs, fmt.Errorf("spec.%s[%d].data: %w", field, i, err))
			}
			if len(certs) > 0 {
				byHost[host] = append(byHost[host], certs...)
			}
		}
	}
	collect("imageRegistryBundleData", spec.ImageRegistryBundleData)
	collect("imageRegistryBundleUserData", spec.ImageRegistryBundleUserData)

	var files []types.File
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		// The runtimes read every *.crt, so an administrator's ca.crt can stay.
		for _, dir := range []string{"/etc/containerd/certs.d/", "/etc/containers/certs.d/", "/etc/docker/certs.d/"} {
			files = append(files, file(dir+host+"/machinist-ca.crt", 0o644, encode(distinct(byHost[host])...)))
		}
	}
	return files, errors.Join(errs...)
}

// Certificates describes the certificates in the spec's bundles, leaving out
// bundles that cannot be read.
func Certificates(spec mcfgv1.ControllerConfigSpec) []mcfgv1.ControllerCertificate {
	var described []mcfgv1.ControllerCertificate
	for _, bundle := range slices.Concat([]mcfgv1.ImageRegistryBundle{
		{File: "KubeAPIServerServingCAData", Data: spec.KubeAPIServerServingCAData},
		{File: "CloudProviderCAData", Data: spec.CloudProviderCAData},
		{File: "RootCAData", Data: spec.RootCAData},
		{File: "AdditionalTrustBundle", Data: spec.AdditionalTrustBundle},
	}, spec.ImageRegistryBundleData, spec.ImageRegistryBundleUserData) {
		certs, _ := parseBundle(bundle.Data)
		for _, cert := range certs {
			described = append(described, mcfgv1.ControllerCertificate{
				Subject:    cert.Subject.String(),
				Signer:     cert.Issuer.String(),
				NotBefore:  new(metav1.NewTime(cert.NotBefore)),
				NotAfter:   new(metav1.NewTime(cert.NotAfter)),
				BundleFile: bundle.File,
			})
		}
	}
	return described
}

// parseBundle reads PEM certificates, with any comments between them.
func parseBundle(bundle []byte) ([]*x509.Certificate, error) {
	var certs []*x509.Certificate
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			return nil, fmt.Errorf("PEM block %d is not a CERTIFICATE; keep private keys out of the bundle", len(certs)+1)
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("certificate %d: %w", len(certs)+1, err)
		}
		certs = append(certs, cert)
	}
	// pem.Decode skips a damaged block silently.
	if bytes.Count(bundle, []byte("-----BEGIN")) != len(certs) {
		return nil, errors.New("has a damaged or incomplete PEM block")
	}
	if len(certs) == 0 && len(bytes.TrimSpace(bundle)) > 0 {
		return nil, errors.New("holds no PEM certificate; it must be base64-encoded exactly once")
	}
	return certs, nil
}

// distinct also sorts, so that reordering a bundle changes no host.
func distinct(certs []*x509.Certificate) []*x509.Certificate {
	sorted := slices.SortedFunc(slices.Values(certs), func(a, b *x509.Certificate) int { return bytes.Compare(a.Raw, b.Raw) })
	return slices.CompactFunc(sorted, (*x509.Certificate).Equal)
}

func encode(certs ...*x509.Certificate) []byte {
	var bundle []byte
	for _, cert := range certs {
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	return bundle
}
