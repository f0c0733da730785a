package logins

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletv1 "k8s.io/kubelet/config/v1"
	providerv1 "k8s.io/kubelet/pkg/apis/credentialprovider/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/internal/imageref"
	"github.com/kubemoor/kubemoor/internal/files/textfile"
	"github.com/kubemoor/kubemoor/internal/files/yamlfile"
)

// Providers returns a source for each plug-in in the kubelet's
// CredentialProviderConfig, which is a file or a directory of them. The plug-ins are
// in binDir, and run with this process's identity.
func Providers(configPath, binDir string) ([]Source, error) {
	paths := []string{configPath}
	if entries, err := os.ReadDir(configPath); err == nil {
		paths = nil
		for _, entry := range entries {
			if slices.Contains([]string{".json", ".yaml", ".yml"}, filepath.Ext(entry.Name())) {
				paths = append(paths, filepath.Join(configPath, entry.Name()))
			}
		}
	}
	var sources []Source
	for _, path := range paths {
		text, err := textfile.ReadFile(path, maxConfigBytes)
		if err != nil {
			return nil, err
		}
		if err := yamlfile.Check(text); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		var config kubeletv1.CredentialProviderConfig
		if err := yaml.Unmarshal(text, &config); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if config.Kind != "CredentialProviderConfig" {
			return nil, fmt.Errorf("%s: its kind is %q, not CredentialProviderConfig", path, config.Kind)
		}
		for _, spec := range config.Providers {
			p, err := newProvider(spec, binDir)
			if err != nil {
				return nil, fmt.Errorf("%s: provider %q: %w", path, spec.Name, err)
			}
			sources = append(sources, p.credentials)
		}
	}
	if len(sources) == 0 {
		return nil, fmt.Errorf("%s names no credential provider", configPath)
	}
	return sources, nil
}

type provider struct {
	kubeletv1.CredentialProvider
	path     string
	patterns []pattern
	memo     *memo
	programs programs
}

func newProvider(spec kubeletv1.CredentialProvider, binDir string) (*provider, error) {
	tokens := spec.TokenAttributes
	switch {
	case spec.Name == "" || strings.ContainsAny(spec.Name, `/\`):
		return nil, errors.New("its name must be that of a file in the plug-in directory")
	case len(spec.MatchImages) == 0:
		return nil, errors.New("it has no matchImages")
	case !strings.HasPrefix(spec.APIVersion, providerv1.GroupName+"/"):
		return nil, fmt.Errorf("its apiVersion is not %s", providerv1.SchemeGroupVersion)
	case tokens != nil && tokens.RequireServiceAccount != nil && *tokens.RequireServiceAccount:
		return nil, errors.New("it requires each pod's service account token, which only a kubelet can get")
	}
	path, err := filepath.Abs(filepath.Join(binDir, spec.Name))
	if err == nil {
		path, err = exec.LookPath(path)
	}
	if err != nil {
		return nil, err
	}
	p := &provider{CredentialProvider: spec, path: path, memo: newMemo(programTimeout), programs: newPrograms()}
	for _, match := range spec.MatchImages {
		p.patterns = append(p.patterns, parsePattern(match))
	}
	return p, nil
}

// memoKey is the scope for which a plug-in says that its answer holds.
func memoKey(scope providerv1.PluginCacheKeyType, ref imageref.Ref) string {
	switch scope {
	case providerv1.GlobalPluginCacheKeyType:
		return ""
	case providerv1.RegistryPluginCacheKeyType:
		return ref.Host
	}
	return ref.Name()
}

func (p *provider) credentials(ctx context.Context, image string) ([]arch.Credential, error) {
	ref, err := imageref.Parse(image)
	if err != nil || !slices.ContainsFunc(p.patterns, func(p pattern) bool { return p.matches(ref) }) {
		return nil, nil // the resolver reports a bad name
	}
	for _, scope := range []providerv1.PluginCacheKeyType{providerv1.RegistryPluginCacheKeyType, providerv1.GlobalPluginCacheKeyType} {
		if f, ok := p.memo.fresh(memoKey(scope, ref)); ok {
			return f.keyring.lookUp(image), nil
		}
	}
	k, err := p.memo.get(ctx, ref.Name(), func(ctx context.Context, _ fetched) fetched {
		f, scope, err := p.run(ctx, ref)
		if err != nil {
			return fetched{err: fmt.Errorf("credential provider %s: %w", p.Name, err), expires: time.Now().Add(failureTTL)}
		}
		p.memo.put(memoKey(scope, ref), f)
		return f
	})
	return k.lookUp(image), err
}

func (p *provider) run(ctx context.Context, ref imageref.Ref) (fetched, providerv1.PluginCacheKeyType, error) {
	request, err := json.Marshal(providerv1.CredentialProviderRequest{
		TypeMeta: metav1.TypeMeta{APIVersion: p.APIVersion, Kind: "CredentialProviderRequest"}, Image: ref.Name(),
	})
	if err != nil {
		return fetched{}, "", err
	}
	var env []string
	for _, v := range p.Env {
		env = append(env, v.Name+"="+v.Value)
	}
	out, err := p.programs.run(ctx, p.path, p.Args, env, request)
	if err != nil {
		return fetched{}, "", err
	}
	var response providerv1.CredentialProviderResponse
	if err := unmarshal(out, &response); err != nil {
		return fetched{}, "", fmt.Errorf("its output: %w", err)
	}
	if response.APIVersion != p.APIVersion || response.Kind != "CredentialProviderResponse" {
		return fetched{}, "", fmt.Errorf("its output is not a CredentialProviderResponse of %s", p.APIVersion)
	}
	entries := map[string]authEntry{}
	for key, auth := range response.Auth {
		entries[key] = authEntry{Username: auth.Username, Password: auth.Password}
	}
	k, err := newKeyring(entries)
	ttl := cmp.Or(response.CacheDuration, p.DefaultCacheDuration, &metav1.Duration{})
	return fetched{keyring: k, expires: time.Now().Add(ttl.Duration)}, response.CacheKeyType, err
}
