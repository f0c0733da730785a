package arch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
)

// maxImages bounds the look-ups that one pod can cause. Further images are unknown.
const maxImages = 256

// DeciderOptions configure a [Decider]. The zero value prefers nothing, allows
// unknown images and waits for every look-up.
type DeciderOptions struct {
	// Prefer lists architectures, the most wanted first.
	Prefer []string
	// OnUnknown applies to images that cannot be resolved.
	OnUnknown UnknownPolicy
	// Patience is how long Decide waits for look-ups before it returns
	// [ErrPending]. Give the Decider a [Cache], so that they go on meanwhile.
	Patience time.Duration
}

// Decider turns pods into decisions. It is safe for concurrent use.
type Decider struct {
	resolver  RegistryResolver
	prefer    []Preference
	onUnknown UnknownPolicy
	patience  time.Duration
}

// NewDecider returns a Decider that asks resolver about images.
func NewDecider(resolver RegistryResolver, opts DeciderOptions) (*Decider, error) {
	switch {
	case resolver == nil:
		return nil, errors.New("a decider needs a resolver")
	case opts.Patience < 0:
		return nil, fmt.Errorf("patience %v is negative", opts.Patience)
	case opts.OnUnknown.Deny && opts.OnUnknown.Assume != Platform{}:
		return nil, errors.New("unknown images cannot be both denied and assumed to have a platform")
	}
	d := &Decider{resolver: resolver, onUnknown: opts.OnUnknown, patience: opts.Patience}
	for i, name := range opts.Prefer {
		p, err := ParsePlatform(name)
		if err != nil || strings.Contains(name, "/") {
			return nil, fmt.Errorf("preferred architecture %q is not a name such as arm64", name)
		}
		if slices.ContainsFunc(d.prefer, func(q Preference) bool { return q.Architecture == p.Architecture }) {
			return nil, fmt.Errorf("preferred architecture %s is listed twice", p.Architecture)
		}
		score := max(1, 10*(len(opts.Prefer)-i)/len(opts.Prefer))
		d.prefer = append(d.prefer, Preference{Architecture: p.Architecture, Score: int64(score)})
	}
	return d, nil
}

// WithPatience returns a Decider like d that waits this long; zero means until
// every look-up ends.
func (d *Decider) WithPatience(patience time.Duration) *Decider {
	other := *d
	other.patience = patience
	return &other
}

// Decide looks up the pod's images in parallel and intersects their platforms.
//
// An image that cannot be resolved is no error: it follows the [UnknownPolicy].
// The error wraps [ErrPending] when patience or ctx ran out first. The Decision
// then counts those images as unknown, for callers that cannot ask again.
func (d *Decider) Decide(ctx context.Context, pod *v1.Pod) (Decision, error) {
	if pod == nil {
		return Decision{}, errors.New("there is no pod to decide on")
	}
	if d.patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, d.patience)
		defer cancel()
	}
	uses := imageUses(pod)
	images := make([]Image, len(uses))
	var wg sync.WaitGroup
	for i, use := range uses {
		switch {
		case i >= maxImages:
			images[i] = d.unknown(use.Image, fmt.Errorf("the pod has more than %d images", maxImages))
		case i == len(uses)-1:
			images[i] = d.lookUp(ctx, use) // most pods have one image, and need no goroutine
		default:
			wg.Go(func() { images[i] = d.lookUp(ctx, use) })
		}
	}
	wg.Wait()

	decision := d.combine(images)
	for _, image := range images {
		if errors.Is(image.Err, ErrPending) {
			return decision, fmt.Errorf("image %.300q: %w; retry shortly", image.Name, image.Err)
		}
	}
	return decision, nil
}

// Prefetch starts the pod's look-ups in the Decider's [Cache], and waits for no registry.
func (d *Decider) Prefetch(ctx context.Context, pod *v1.Pod) {
	uses, impatient := imageUses(pod), d.WithPatience(time.Nanosecond)
	for _, use := range uses[:min(len(uses), maxImages)] {
		impatient.lookUp(ctx, use)
	}
}

// imageUse is one distinct image of a pod.
type imageUse struct {
	Request
	pulled bool
}

func imageUses(pod *v1.Pod) []imageUse {
	var secrets []string
	for _, ref := range pod.Spec.ImagePullSecrets {
		if ref.Name != "" {
			secrets = append(secrets, ref.Name)
		}
	}
	var uses []imageUse
	index := map[string]int{}
	for _, containers := range [][]v1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			c := &containers[i]
			at, seen := index[c.Image]
			if !seen {
				at = len(uses)
				index[c.Image] = at
				uses = append(uses, imageUse{Request: Request{Image: c.Image, Namespace: pod.Namespace, PullSecrets: secrets}})
			}
			uses[at].pulled = uses[at].pulled || c.ImagePullPolicy != v1.PullNever
			uses[at].AlwaysPull = uses[at].AlwaysPull || c.ImagePullPolicy == v1.PullAlways
		}
	}
	return uses
}

func (d *Decider) lookUp(ctx context.Context, use imageUse) Image {
	if !use.pulled {
		return d.unknown(use.Image, fmt.Errorf("%w: under imagePullPolicy: Never the registry says nothing about the image", ErrNoPlatform))
	}
	use.Patience = d.patience
	res, err := resolve(ctx, d.resolver, use.Request)
	switch {
	case err == nil:
		return Image{Name: use.Image, Digest: res.Digest, Platforms: slices.Clone(res.Platforms), Restricts: true}
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		err = ErrPending
	}
	return d.unknown(use.Image, err)
}

// resolve holds a resolver to its contract. It may run on a goroutine of this
// package, where no caller could recover from a panic.
func resolve(ctx context.Context, resolver RegistryResolver, req Request) (res Resolution, err error) {
	defer func() {
		if r := recover(); r != nil {
			res, err = Resolution{}, fmt.Errorf("the resolver panicked: %v", r)
		}
	}()
	res, err = resolver.Resolve(ctx, req)
	if err == nil && len(res.Platforms) == 0 {
		err = fmt.Errorf("%w: the resolver listed none", ErrNoPlatform)
	}
	return res, err
}

func (d *Decider) unknown(name string, err error) Image {
	image := Image{Name: name, Err: err, Restricts: d.onUnknown != UnknownPolicy{}}
	if d.onUnknown.Assume != (Platform{}) {
		image.Platforms = []Platform{d.onUnknown.Assume}
	}
	return image
}

func (d *Decider) combine(images []Image) Decision {
	decision := Decision{Images: images}
	allKnown := true
	for _, image := range images {
		allKnown = allKnown && image.Err == nil
		switch {
		case !image.Restricts:
		case !decision.Restricted:
			decision.Restricted, decision.Platforms = true, hosts(image.Platforms)
		default:
			decision.Platforms = slices.DeleteFunc(decision.Platforms, func(p Platform) bool { return !image.Allows(p) })
		}
	}
	for _, want := range d.prefer {
		if allKnown && slices.ContainsFunc(decision.Platforms, func(p Platform) bool { return p.Architecture == want.Architecture }) {
			decision.Preferred = append(decision.Preferred, want)
		}
	}
	return decision
}
