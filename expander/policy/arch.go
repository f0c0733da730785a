package policy

import (
	"errors"
	"time"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/archexp"
	"github.com/kubemoor/kubemoor/arch/placement"
	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/internal/files/yamlfile"
)

func (b builder) arch(settings yamlfile.Node) (expander.Step, error) {
	fields, err := settings.Fields("prefer", "onUnknown", "policy")
	if err != nil {
		return expander.Step{}, err
	}
	opts := arch.DeciderOptions{OnUnknown: b.opts.OnUnknown}
	if opts.Prefer, err = fields["prefer"].Texts("an architecture"); err != nil {
		return expander.Step{}, err
	}
	// A prefer step decides after the price. This one still needs the architectures, for a placement policy's percent.
	preferLater := fields["prefer"].Empty() && b.preferStep != nil
	switch {
	case preferLater:
		opts.Prefer = b.preferStep[:min(1, len(b.preferStep))]
		_, err := arch.NewDecider(b.opts.Resolver, opts)
		if err != nil || len(opts.Warnings()) > 0 {
			opts.Prefer = nil // the prefer step reports it, with its own line
		}
	case fields["prefer"].Empty():
		opts.Prefer = []string{"arm64"}
	}
	if onUnknown := fields["onUnknown"]; !onUnknown.Empty() {
		if err := opts.OnUnknown.Set(onUnknown.String()); err != nil {
			return expander.Step{}, onUnknown.Errorf("onUnknown: %w", err)
		}
	}
	decider, err := b.decider(opts, settings)
	if preferLater {
		return archexp.Protect(decider), settings.Wrap(err)
	}
	return archexp.New(decider), fields["prefer"].Wrap(err)
}

func (b builder) prefer(settings yamlfile.Node) (expander.Step, error) {
	architectures, err := settings.Texts("an architecture")
	if err != nil || len(architectures) == 0 {
		return expander.Step{}, settings.Errorf("prefer needs a list of architectures, such as [arm64]")
	}
	decider, err := b.decider(arch.DeciderOptions{Prefer: architectures}, settings)
	return archexp.Prefer(decider), settings.Wrap(err)
}

func (b builder) decider(opts arch.DeciderOptions, place yamlfile.Node) (*arch.Decider, error) {
	opts.Patience = 2 * time.Second
	opts.Policy = b.placement
	opts.Verifier = b.opts.Verifier
	for _, warning := range opts.Warnings() {
		b.warnings = append(b.warnings, place.Wrap(warning))
	}
	return arch.NewDecider(b.opts.Resolver, opts)
}

// lookAhead finds what the arch and prefer steps must know of each other.
func (b *builder) lookAhead(items []yamlfile.Node) error {
	b.placement = b.opts.Placement
	for _, item := range items {
		if step := item.Field("prefer"); !step.Empty() {
			architectures, _ := step.Texts("an architecture") // the step itself reports a bad list
			b.preferStep = append([]string{}, architectures...)
		}
		if file := item.Field("arch").Field("policy"); !file.Empty() {
			if err := b.readPlacement(file); err != nil {
				return file.Wrap(err)
			}
		}
	}
	return nil
}

func (b *builder) readPlacement(file yamlfile.Node) error {
	if !file.IsText() {
		return errors.New("policy is the path of a PlacementPolicy")
	}
	path := b.resolve(file.String())
	text, err := b.read(path)
	if err != nil {
		return err
	}
	policy, err := placement.Parse(path, text, placement.Options{Namespaces: b.opts.Namespaces})
	if err != nil {
		return err
	}
	b.placement = policy
	b.warnings = append(b.warnings, policy.Warnings()...)
	return nil
}
