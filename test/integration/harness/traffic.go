package harness

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// traffic follows the writes and watches of all of a suite's clients, for AwaitIdle.
type traffic struct {
	// direct is a client that is not followed.
	direct *http.Client
	// changes counts writes and watch events.
	changes atomic.Int64
	// writing counts the writes that have not been answered yet.
	writing atomic.Int64

	mu      sync.Mutex
	watches []*watchStream
}

type followed struct {
	*traffic
	next http.RoundTripper
}

func (f followed) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodGet && req.Context().Err() == nil {
		// The API server may still store a write that its client has given up. It could
		// then land after the spec's objects have been deleted, and confuse the next spec.
		req = req.WithContext(context.WithoutCancel(req.Context()))
		f.writing.Add(1)
		defer f.writing.Add(-1)
	}
	resp, err := f.next.RoundTrip(req)
	switch {
	case err != nil || slices.Contains(strings.Split(req.URL.Path, "/"), "leases"):
		// Leases are renewed all the time.
	case req.Method != http.MethodGet:
		// A blocked drain repeats its evictions all the time.
		if path.Base(req.URL.Path) != "eviction" {
			f.changes.Add(1)
		}
	case req.URL.Query().Has("watch") && resp.StatusCode == http.StatusOK:
		w := &watchStream{ReadCloser: resp.Body, traffic: f.traffic, url: *req.URL, protobuf: strings.Contains(resp.Header.Get("Content-Type"), "protobuf")}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.watches, resp.Body = append(f.watches, w), w
	}
	return resp, err
}

// watchStream remembers the last event that a watch has delivered. The mutex of traffic guards it.
type watchStream struct {
	io.ReadCloser
	traffic  *traffic
	url      url.URL
	protobuf bool

	reading       bool
	last, partial []byte
}

func (w *watchStream) Read(p []byte) (int, error) {
	w.traffic.mu.Lock()
	w.reading = true
	w.traffic.mu.Unlock()

	n, err := w.ReadCloser.Read(p)

	w.traffic.mu.Lock()
	defer w.traffic.mu.Unlock()
	w.traffic.changes.Add(1)
	w.reading, w.partial = false, append(w.partial, p[:n]...)
	for end := w.endOfEvent(); end > 0 && end <= len(w.partial); end = w.endOfEvent() {
		w.last, w.partial = w.partial[:end], w.partial[end:]
	}
	return n, err
}

func (w *watchStream) Close() error {
	w.traffic.mu.Lock()
	w.traffic.watches = slices.DeleteFunc(w.traffic.watches, func(other *watchStream) bool { return other == w })
	w.traffic.mu.Unlock()
	return w.ReadCloser.Close()
}

// endOfEvent returns zero if that is not known yet. JSON events are lines, and protobuf ones begin with their length.
func (w *watchStream) endOfEvent() int {
	switch {
	case !w.protobuf:
		return bytes.IndexByte(w.partial, '\n') + 1
	case len(w.partial) < 4:
		return 0
	default:
		return 4 + int(binary.BigEndian.Uint32(w.partial))
	}
}

// position returns the resourceVersion that the watch has reached.
func (w *watchStream) position() (string, error) {
	if w.last == nil {
		return w.url.Query().Get("resourceVersion"), nil
	}
	var event metav1.WatchEvent
	var object metav1.PartialObjectMetadata
	if !w.protobuf {
		err := errors.Join(json.Unmarshal(w.last, &event), json.Unmarshal(event.Object.Raw, &object))
		return object.ResourceVersion, err
	}
	var envelope runtime.Unknown
	if err := event.Unmarshal(w.last[4:]); err != nil || event.Type == string(watch.Error) {
		return "", errors.Join(errors.New("the watch has failed"), err)
	}
	// Every kind has its metadata in the same field.
	err := errors.Join(envelope.Unmarshal(bytes.TrimPrefix(event.Object.Raw, []byte("k8s\x00"))), object.Unmarshal(envelope.Raw))
	return object.ResourceVersion, err
}

// laggingWatch names a watch that has events to come: its objects are no longer as they were
// at its position. Call it while all goroutines are blocked. A watch that nobody reads then is held.
func (t *traffic) laggingWatch(ctx context.Context) string {
	t.mu.Lock()
	var watches []watchStream
	for _, w := range t.watches {
		if w.reading {
			watches = append(watches, *w)
		}
	}
	t.mu.Unlock()

	for _, w := range watches {
		position, err := w.position()
		then, errThen := t.list(ctx, w.url, position)
		now, errNow := t.list(ctx, w.url, "")
		if err := errors.Join(err, errThen, errNow); err != nil || !slices.Equal(then, now) {
			return fmt.Sprintf("the watch of %s has reached %v, but there are %v (error: %v)", w.url.Path, then, now, err)
		}
	}
	return ""
}

// list returns the names and versions of a watch's objects, at a resourceVersion or now.
func (t *traffic) list(ctx context.Context, watched url.URL, at string) (versions []string, err error) {
	query := url.Values{"fieldSelector": watched.Query()["fieldSelector"], "labelSelector": watched.Query()["labelSelector"]}
	if at != "" {
		query.Set("resourceVersion", at)
		query.Set("resourceVersionMatch", string(metav1.ResourceVersionMatchExact))
	}
	watched.RawQuery = query.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, watched.String(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
	resp, err := t.direct.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, errors.New(resp.Status)
	}
	var list metav1.PartialObjectMetadataList
	err = json.NewDecoder(resp.Body).Decode(&list)
	for _, item := range list.Items {
		versions = append(versions, item.Name+"@"+item.ResourceVersion)
	}
	return versions, err
}
