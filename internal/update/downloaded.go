package update

import "sync/atomic"

// downloaded remembers a part's last download, which is asked for again on every
// pass until the drain is over. To lose it costs a look at the cache and no more.
type downloaded struct {
	what atomic.Pointer[string]
}

// once calls fetch, unless the last call fetched the same thing.
func (d *downloaded) once(what string, fetch func() error) error {
	if last := d.what.Load(); last != nil && *last == what {
		return nil
	}
	d.forget()
	err := fetch()
	if err == nil {
		d.what.Store(&what)
	}
	return err
}

func (d *downloaded) forget() { d.what.Store(nil) }
