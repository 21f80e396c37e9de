package kubelet

import (
	"crypto/tls"
	"slices"
	"strings"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
)

// Cipher returns the kubelet's name for a cipher suite given by its OpenSSL
// or IANA name. It is empty if Go has no such suite.
func Cipher(name string) string {
	for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		if name == suite.Name || name == openSSLName(suite.Name) {
			return suite.Name
		}
	}
	return ""
}

func openSSLName(iana string) string {
	name := strings.NewReplacer(
		"TLS_RSA_WITH_", "", "TLS_", "", "WITH_", "", "AES_", "AES", "3DES_EDE_CBC", "DES-CBC3", "CBC_", "",
		"POLY1305_SHA256", "POLY1305", "RC4_128", "RC4",
	).Replace(iana)
	return strings.ReplaceAll(name, "_", "-")
}

// intermediateCiphers are the suites of TLS 1.2 with forward secrecy and authenticated encryption.
func intermediateCiphers() []string {
	return []string{
		"ECDHE-ECDSA-AES128-GCM-SHA256", "ECDHE-RSA-AES128-GCM-SHA256", "ECDHE-ECDSA-AES256-GCM-SHA384",
		"ECDHE-RSA-AES256-GCM-SHA384", "ECDHE-ECDSA-CHACHA20-POLY1305", "ECDHE-RSA-CHACHA20-POLY1305",
	}
}

func oldCiphers() []string {
	return append(intermediateCiphers(),
		"ECDHE-ECDSA-AES128-SHA256", "ECDHE-RSA-AES128-SHA256", "ECDHE-ECDSA-AES128-SHA", "ECDHE-RSA-AES128-SHA",
		"ECDHE-ECDSA-AES256-SHA", "ECDHE-RSA-AES256-SHA", "AES128-GCM-SHA256", "AES256-GCM-SHA384",
		"AES128-SHA256", "AES128-SHA", "AES256-SHA", "DES-CBC3-SHA")
}

func tlsSettings(profile *mcfgv1.TLSSecurityProfile) Settings {
	var custom mcfgv1.CustomTLSProfile
	switch {
	case profile == nil:
	case profile.Type == "Old":
		custom = mcfgv1.CustomTLSProfile{MinTLSVersion: "VersionTLS10", Ciphers: oldCiphers()}
	case profile.Type == "Intermediate":
		custom = mcfgv1.CustomTLSProfile{MinTLSVersion: "VersionTLS12", Ciphers: intermediateCiphers()}
	case profile.Type == "Modern":
		// The suites of TLS 1.3 cannot be chosen.
		custom.MinTLSVersion = "VersionTLS13"
	case profile.Custom != nil:
		custom = *profile.Custom
	}
	settings := Settings{}
	if custom.MinTLSVersion != "" {
		settings["tlsMinVersion"] = custom.MinTLSVersion
	}
	var suites []any
	for _, name := range custom.Ciphers {
		if suite := Cipher(name); suite != "" {
			suites = append(suites, suite)
		}
	}
	if len(suites) > 0 {
		settings["tlsCipherSuites"] = suites
	}
	return settings
}
