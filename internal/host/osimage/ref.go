package osimage

import "strings"

const registry = "registry"

// Ref says where an image comes from, and how it is verified. It is host state.
type Ref struct {
	// Name is an image's name in its transport, or an OSTree refspec.
	Name string `json:"name"`
	// Transport is one of containers-transports(5), and empty for a refspec.
	Transport string `json:"transport,omitempty"`
	// Signed says that containers-policy.json(5) must demand a signature.
	Signed bool `json:"signed,omitempty"`
	// Remote is the OSTree remote whose keys verify the image.
	Remote string `json:"remote,omitempty"`
}

// WithURL returns an image in a registry that is verified as r is, so that a
// config cannot turn a host's signature checks off.
func (r Ref) WithURL(url string) Ref {
	r.Name, r.Transport = url, registry
	return r
}

// Is reports whether two references name the same image.
func (r Ref) Is(other Ref) bool { return r.Name == other.Name && r.Transport == other.Transport }

// ostree returns the reference as rpm-ostree takes it.
func (r Ref) ostree() string {
	image := r.Transport + ":" + r.Name
	if r.Transport == registry {
		image = "docker://" + r.Name
	}
	switch {
	case r.Transport == "":
		return r.Name
	case r.Remote != "":
		return "ostree-remote-image:" + r.Remote + ":" + image
	case r.Signed:
		return "ostree-image-signed:" + image
	}
	return "ostree-unverified-image:" + image
}

// parseOSTree reads any of rpm-ostree's spellings of a container image.
func parseOSTree(text string) Ref {
	scheme, rest, _ := strings.Cut(text, ":")
	ref := Ref{Signed: scheme == "ostree-image-signed"}
	if strings.HasPrefix(scheme, "ostree-remote-") {
		ref.Remote, rest, _ = strings.Cut(rest, ":")
	}
	if strings.HasSuffix(scheme, "-registry") {
		return ref.WithURL(rest)
	}
	if name, ok := strings.CutPrefix(rest, "docker://"); ok {
		return ref.WithURL(name)
	}
	ref.Transport, ref.Name, _ = strings.Cut(rest, ":")
	return ref
}
