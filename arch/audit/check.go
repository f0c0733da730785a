package audit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/internal/imageref"
	"github.com/kubemoor/kubemoor/internal/kube/affinity"
)

// Options configure [Check].
type Options struct {
	// Targets are the platforms that each workload should run on; linux/arm64.
	Targets []arch.Platform
	// Policy, if set, gives images' platforms and each workload's rule.
	Policy arch.Policy
	// Concurrency is the number of look-ups at once on one registry; 16.
	Concurrency int
	// OnProgress is called after each distinct image, one call at a time.
	OnProgress func(done, total int)
}

// Status says whether a workload runs on the targets.
type Status string

// The statuses. A workload with a blocking image is Blocked, whatever else is unknown.
const (
	Ready   Status = "ready"
	Blocked Status = "blocked"
	Unknown Status = "unknown"
)

// Report is the answer for some workloads. It marshals to archcheck's JSON.
type Report struct {
	Targets   []arch.Platform `json:"targets"`
	Workloads []Result        `json:"workloads"`
	// Blockers are in order of the CPU that each would free.
	Blockers []Blocker `json:"blockers"`
}

// Result is the answer for one workload.
type Result struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Platforms run all of the images that could be resolved.
	Platforms []arch.Platform `json:"platforms"`
	Images    []ImageResult   `json:"images"`
	Status    Status          `json:"status"`
	MilliCPU  int64           `json:"milliCPU"`
	Inferred  bool            `json:"inferred"`
	// Pinned says that its own node selector or affinity rules out a target.
	Pinned    bool      `json:"pinned"`
	Source    string    `json:"source,omitempty"`
	Placement Placement `json:"placement,omitzero"`
}

// ImageResult is the answer for one image of a workload.
type ImageResult struct {
	Image     string          `json:"image"`
	Platforms []arch.Platform `json:"platforms"`
	Error     string          `json:"error"`
	Digest    string          `json:"digest,omitempty"`
	Blocks    bool            `json:"blocks"`
}

// Blocker is an image that keeps workloads off the targets.
type Blocker struct {
	Image     string          `json:"image"`
	Platforms []arch.Platform `json:"platforms"`
	Workloads int             `json:"workloads"`
	// FreesMilliCPU is requested by the workloads that no other image blocks, and
	// BlocksMilliCPU by all that this one blocks.
	FreesMilliCPU  int64 `json:"freesMilliCPU"`
	BlocksMilliCPU int64 `json:"blocksMilliCPU"`
}

// Check resolves each distinct image once, every registry in parallel. An image
// that cannot be resolved shows in the report; the error is that of ctx.
func Check(ctx context.Context, resolver arch.RegistryResolver, workloads []Workload, opts Options) (Report, error) {
	report := Report{Targets: opts.Targets, Workloads: []Result{}}
	if len(report.Targets) == 0 {
		report.Targets = []arch.Platform{{OS: "linux", Architecture: "arm64"}}
	}
	// A first pass learns what the decider asks; the second has the answers.
	known := &answers{byKey: map[string]*answer{}}
	var forImages arch.DeciderOptions
	if opts.Policy != nil {
		forImages.Policy = imagesOnly{opts.Policy}
	}
	decider, err := arch.NewDecider(known, forImages)
	if err != nil {
		return Report{}, err
	}
	ruler, err := arch.NewDecider(known, arch.DeciderOptions{Policy: opts.Policy})
	if err != nil {
		return Report{}, err
	}
	for i := range workloads {
		_, _ = decider.Decide(ctx, workloads[i].pod()) // every image is pending
	}
	known.fetch(ctx, resolver, opts)
	for i := range workloads {
		decision, _ := decider.Decide(ctx, workloads[i].pod()) // it fails only if ctx has ended
		report.Workloads = append(report.Workloads, result(&workloads[i], decision, ruler.RuleFor(ctx, workloads[i].labelledPod()), report.Targets))
	}
	report.Blockers = rank(report.Workloads)
	return report, ctx.Err()
}

func (w *Workload) pod() *v1.Pod {
	pod := &v1.Pod{Spec: w.Spec}
	pod.Namespace = w.Namespace
	return pod
}

func (w *Workload) labelledPod() *v1.Pod {
	pod := w.pod()
	pod.Labels = w.Labels
	pod.Annotations = w.Annotations
	return pod
}

// answers is a resolver that notes each request, and answers those that fetch has seen to.
type answers struct {
	mu    sync.Mutex
	byKey map[string]*answer
}

type answer struct {
	req arch.Request
	res arch.Resolution
	err error
}

func (a *answers) Resolve(_ context.Context, req arch.Request) (arch.Resolution, error) {
	key := req.Image
	if len(req.PullSecrets) > 0 {
		key = fmt.Sprintf("%q%q%q", req.Image, req.Namespace, req.PullSecrets)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byKey[key] == nil {
		req.Patience = 0
		a.byKey[key] = &answer{req: req, err: arch.ErrPending}
	}
	return a.byKey[key].res, a.byKey[key].err
}

// fetch queues look-ups here, where no timeout is running for them yet.
func (a *answers) fetch(ctx context.Context, resolver arch.RegistryResolver, opts Options) {
	byHost := map[string][]*answer{}
	for _, one := range a.byKey {
		ref, _ := imageref.Parse(one.req.Image) // the resolver reports a bad name
		byHost[ref.Host] = append(byHost[ref.Host], one)
	}
	done := 0
	var hosts errgroup.Group
	hosts.SetLimit(256)
	for _, queue := range byHost {
		hosts.Go(func() error {
			var running errgroup.Group
			running.SetLimit(cmp.Or(max(opts.Concurrency, 0), 16))
			for _, one := range queue {
				running.Go(func() error {
					if ctx.Err() == nil {
						one.res, one.err = resolver.Resolve(ctx, one.req)
					}
					a.mu.Lock()
					defer a.mu.Unlock()
					done++
					if opts.OnProgress != nil {
						opts.OnProgress(done, len(a.byKey))
					}
					return nil
				})
			}
			return running.Wait()
		})
	}
	_ = hosts.Wait() // failures are in the answers
}

func result(w *Workload, decision arch.Decision, rule arch.Rule, targets []arch.Platform) Result {
	r := Result{
		Kind: w.Kind, Namespace: w.Namespace, Name: w.Name, Source: w.Source, Inferred: w.Inferred, MilliCPU: w.MilliCPU,
		Platforms: append([]arch.Platform{}, decision.Platforms...), Status: Ready,
		Pinned: slices.ContainsFunc(targets, func(p arch.Platform) bool { return !affinity.Admits(&w.Spec, p) }),
	}
	r.Placement = placementOf(rule, targets)
	if len(r.Placement.Forbids) > 0 {
		r.Status = Blocked
	}
	for _, image := range decision.Images {
		one := ImageResult{
			Image: image.Name, Digest: image.Digest, Platforms: append([]arch.Platform{}, image.Platforms...),
			Blocks: slices.ContainsFunc(targets, func(p arch.Platform) bool { return !image.Allows(p) }),
		}
		if image.Err != nil {
			one.Error = image.Err.Error()
		}
		if one.Blocks {
			r.Status = Blocked
		} else if image.Err != nil && r.Status == Ready {
			r.Status = Unknown
		}
		r.Images = append(r.Images, one)
	}
	return r
}

func (r Result) blocking() []ImageResult {
	return slices.DeleteFunc(slices.Clone(r.Images), func(i ImageResult) bool { return !i.Blocks })
}

func rank(results []Result) []Blocker {
	byImage := map[string]Blocker{}
	for _, r := range results {
		blocking := r.blocking()
		for _, image := range blocking {
			b := byImage[image.Image]
			b.Image, b.Platforms = image.Image, image.Platforms
			b.Workloads++
			b.BlocksMilliCPU += r.MilliCPU
			if len(blocking) == 1 {
				b.FreesMilliCPU += r.MilliCPU
			}
			byImage[image.Image] = b
		}
	}
	ranked := slices.AppendSeq([]Blocker{}, maps.Values(byImage))
	slices.SortFunc(ranked, func(a, b Blocker) int {
		return cmp.Or(cmp.Compare(b.FreesMilliCPU, a.FreesMilliCPU), cmp.Compare(b.BlocksMilliCPU, a.BlocksMilliCPU),
			cmp.Compare(b.Workloads, a.Workloads), cmp.Compare(a.Image, b.Image))
	})
	return ranked
}

// Count gives the number of workloads with the status.
func (r Report) Count(status Status) (n int) {
	for _, w := range r.Workloads {
		if w.Status == status {
			n++
		}
	}
	return n
}

// Unresolved returns the images that could not be resolved, each error once.
func (r Report) Unresolved() (images []ImageResult) {
	seen := map[[2]string]bool{}
	for _, w := range r.Workloads {
		for _, image := range w.Images {
			if key := [2]string{image.Image, image.Error}; image.Error != "" && !seen[key] {
				seen[key], images = true, append(images, image)
			}
		}
	}
	return images
}
