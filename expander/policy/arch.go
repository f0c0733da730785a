package policy

import (
	"time"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/archexp"
	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/internal/files/yamlfile"
)

func (b builder) arch(settings yamlfile.Node) (expander.Step, error) {
	fields, err := settings.Fields("prefer", "onUnknown")
	if err != nil {
		return expander.Step{}, err
	}
	opts := arch.DeciderOptions{OnUnknown: b.opts.OnUnknown}
	if opts.Prefer, err = fields["prefer"].Texts("an architecture"); err != nil {
		return expander.Step{}, err
	}
	if fields["prefer"].Empty() && !b.hasPreferStep {
		opts.Prefer = []string{"arm64"}
	}
	if onUnknown := fields["onUnknown"]; !onUnknown.Empty() {
		if err := opts.OnUnknown.Set(onUnknown.String()); err != nil {
			return expander.Step{}, onUnknown.Errorf("onUnknown: %w", err)
		}
	}
	decider, err := b.decider(opts, settings)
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
	for _, warning := range opts.Warnings() {
		b.warnings = append(b.warnings, place.Wrap(warning))
	}
	return arch.NewDecider(b.opts.Resolver, opts)
}
