package update

import (
	"cmp"
	"context"
	"fmt"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/host/osimage"
)

// osImage is the part that manages osImageURL, and judges fips and kernelType.
type osImage struct {
	host       *host.Host
	downloaded *downloaded
}

type osImageRecord struct {
	// Original is the image that the host had before a config named one.
	Original osimage.Ref `json:"original,omitzero"`
	// Wanted is the config's image. It is zero on the way back to Original,
	// which has to be verified too.
	Wanted osimage.Ref `json:"wanted,omitzero"`
}

// image returns the image that the record stands for.
func (r osImageRecord) image() osimage.Ref { return cmp.Or(r.Wanted, r.Original) }

type osImageLog struct {
	// From would have booted next before the update, and To is what it stages.
	From osimage.Ref `json:"from,omitzero"`
	To   osimage.Ref `json:"to,omitzero"`
	// Staged says that something was staged before, which undo must not discard.
	Staged bool `json:"staged,omitempty"`
}

func (o osImage) plan(ctx context.Context, in planInput, out *change.Plan) (step, error) {
	if err := o.checkKernel(in, out); err != nil {
		return nil, err
	}
	if in.Offline && in.records.PendingUndo.Undo.OSImage != (osImageLog{}) {
		out.Deferred = append(out.Deferred, "undo an interrupted change of the OS image")
	}
	url, had := in.config.Spec.OSImageURL, in.records.OSImage
	if had.Wanted.Name == "" && !in.onTrial {
		// The host is back at its own image, and may have moved on from there.
		had = osImageRecord{}
	}
	switch {
	case url != "":
		if err := change.CheckImageURL(url); err != nil {
			return nil, err
		}
	case in.records.OSImage == osImageRecord{}:
		return nil, nil
	case had == osImageRecord{}:
		return &osImageStep{}, nil
	case had.Wanted.Name != "":
		out.Released = append(out.Released, "OS image "+had.Wanted.Name)
	}
	if !in.Offline {
		return o.planImage(ctx, url, had, out)
	}
	if url != had.Wanted.Name {
		out.Deferred = append(out.Deferred, "boot OS image "+cmp.Or(url, had.Original.Name))
	}
	return nil, nil
}

func (o osImage) checkKernel(in planInput, out *change.Plan) error {
	requirements, err := osimage.Requirements(in.config.Spec.FIPS, in.config.Spec.KernelType)
	if err != nil {
		return err
	}
	for _, r := range requirements {
		if in.Offline {
			out.Deferred = append(out.Deferred, "check that the running kernel has "+r.Setting)
		} else if err := r.Check(o.host); err != nil {
			return err
		}
	}
	return nil
}

func (o osImage) planImage(ctx context.Context, url string, had osImageRecord, out *change.Plan) (step, error) {
	backend, status, err := o.status(ctx)
	if err != nil {
		return nil, err
	}
	step := &osImageStep{osImage: o, backend: backend, status: status}
	step.record.Original = cmp.Or(had.Original, status.Next)
	if url != "" {
		step.record.Wanted = status.Booted.WithURL(url)
	}
	image := step.record.image()
	if step.stages = !status.Next.Is(image); step.stages {
		if err := backend.CheckPull(ctx); err != nil {
			return nil, err
		}
	}
	if step.stages || !status.Booted.Is(image) {
		out.Settings = append(out.Settings, "boot OS image "+image.Name)
		out.Actions = out.Actions.With(change.Action{Type: change.Reboot})
	}
	return step, nil
}

func (o osImage) status(ctx context.Context) (osimage.Backend, osimage.Status, error) {
	backend, err := osimage.Detect(o.host)
	if err != nil {
		return nil, osimage.Status{}, err
	}
	if err := o.host.Live(); err != nil {
		return nil, osimage.Status{}, change.RefuseHost(osimage.Field, "this host takes no commands: %v", err)
	}
	status, err := backend.Status(ctx)
	return backend, status, err
}

func (o osImage) verify(ctx context.Context, records records) error {
	if records.OSImage == (osImageRecord{}) {
		return nil
	}
	_, status, err := o.status(ctx)
	if image := records.OSImage.image(); err == nil && !status.Booted.Is(image) {
		return fmt.Errorf("%s: the host has booted %s, not %s", osimage.Field, status.Booted.Name, image.Name)
	}
	return err
}

// undo runs after the other parts have taken their changes out of the staged
// deployment, so it may discard the whole of that.
func (o osImage) undo(ctx context.Context, _ *store, log undoLog) error {
	if log.OSImage == (osImageLog{}) {
		return nil
	}
	backend, status, err := o.status(ctx)
	switch {
	case err != nil || !status.Next.Is(log.OSImage.To):
		return err
	case !log.OSImage.Staged && status.Booted.Is(log.OSImage.From):
		return backend.Discard(ctx)
	}
	return backend.Stage(ctx, log.OSImage.From)
}

type osImageStep struct {
	osImage
	backend osimage.Backend
	status  osimage.Status
	record  osImageRecord
	stages  bool
}

func (s *osImageStep) download(ctx context.Context) error {
	image := s.record.image()
	// A host has what it runs, and must be able to stay there with no registry.
	if !s.stages || s.status.Booted.Is(image) {
		return nil
	}
	return s.downloaded.once(image.Name, func() error {
		if err := s.backend.Pull(ctx, image); err != nil {
			return fmt.Errorf("%s: cannot pull %s: %w", osimage.Field, image.Name, err)
		}
		return nil
	})
}

func (s *osImageStep) prepare(_ context.Context, next *records, log *undoLog) error {
	next.OSImage = s.record
	if s.stages {
		log.OSImage = osImageLog{From: s.status.Next, To: s.record.image(), Staged: s.status.Staged}
	}
	return nil
}

func (s *osImageStep) apply(ctx context.Context) error {
	if !s.stages {
		return nil
	}
	s.downloaded.forget()
	if err := s.backend.Stage(ctx, s.record.image()); err != nil {
		return fmt.Errorf("%s: cannot stage %s: %w", osimage.Field, s.record.image().Name, err)
	}
	return nil
}
