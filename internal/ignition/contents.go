package ignition

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	"k8s.io/utils/ptr"
)

// MaxContentsSize bounds the decompressed size of a file, and of all the files
// of one config together.
const MaxContentsSize = 64 << 20

// Contents returns the bytes of a resource: its data URL decoded, decompressed
// and checked against its hash. A resource without a source has none.
func Contents(r types.Resource) ([]byte, error) {
	data, fault := decode(r, MaxContentsSize)
	if fault != nil {
		return nil, Faults{*fault}
	}
	return data, nil
}

// Inline returns a resource that holds data. The encoding never varies.
func Inline(data []byte) types.Resource {
	return types.Resource{Source: new("data:;base64," + base64.StdEncoding.EncodeToString(data))}
}

// decode may return data with a fault, so that callers can account for the work done.
func decode(r types.Resource, limit int) ([]byte, *Fault) {
	if ptr.Deref(r.Source, "") == "" {
		return nil, nil
	}
	data, fault := decodeURL(*r.Source)
	if fault != nil {
		return nil, fault
	}
	switch ptr.Deref(r.Compression, "") {
	case "":
	case "gzip":
		var err error
		if data, err = gunzip(data, limit+1); err != nil {
			return data, &Fault{"compression", "is gzip, but the source is not a complete gzip stream"}
		}
	default:
		return nil, &Fault{"compression", "must be gzip or empty"}
	}
	if len(data) > limit {
		return data, &Fault{"source", fmt.Sprintf("takes the config's files past %d MiB when decompressed", MaxContentsSize>>20)}
	}
	return data, verify(data, ptr.Deref(r.Verification.Hash, ""))
}

// decodeURL does without the dataurl library, whose errors quote the data and
// whose decoder leaves a goroutine behind on a bad escape.
func decodeURL(source string) ([]byte, *Fault) {
	rest, ok := strings.CutPrefix(source, "data:")
	if !ok {
		return nil, &Fault{"source", "must be a data: URL, because nodes fetch nothing from elsewhere"}
	}
	mediaType, payload, ok := strings.Cut(rest, ",")
	if !ok {
		return nil, &Fault{"source", "is not a valid data URL: it needs a comma before the data"}
	}
	if strings.HasSuffix(mediaType, ";base64") {
		data, err := base64.StdEncoding.DecodeString(payload)
		if err != nil {
			return nil, &Fault{"source", "is not a valid data URL: " + err.Error()}
		}
		return data, nil
	}
	text, err := url.PathUnescape(payload)
	if err != nil {
		return nil, &Fault{"source", "is not a valid data URL: a % is not followed by two hex digits; write a percent sign as %25"}
	}
	return []byte(text), nil
}

func gunzip(data []byte, limit int) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, int64(limit)))
}

func verify(data []byte, hash string) *Fault {
	if hash == "" {
		return nil
	}
	var sum []byte
	function, want, _ := strings.Cut(hash, "-")
	switch function {
	case "sha256":
		sum = new(sha256.Sum256(data))[:]
	case "sha512":
		sum = new(sha512.Sum512(data))[:]
	default:
		return &Fault{"verification.hash", "must be sha256-<hex> or sha512-<hex>"}
	}
	if !strings.EqualFold(want, hex.EncodeToString(sum)) {
		return &Fault{"verification.hash", "does not match the contents (it is the hash of the decompressed bytes)"}
	}
	return nil
}
