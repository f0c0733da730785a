package credentials

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/internal/textfile"
)

// DefaultSecretTTL is how soon a rotated secret takes effect.
const DefaultSecretTTL = 10 * time.Second

// maxPullSecrets bounds the requests that one pod causes. Further secrets are ignored.
const maxPullSecrets = 32

// SecretsOptions configure [Secrets].
type SecretsOptions struct {
	// TTL is how long a secret is used before it is fetched again; [DefaultSecretTTL].
	TTL time.Duration
	// Logger is told of secrets that cannot be used.
	Logger *slog.Logger
}

// Secrets reads pull secrets. It only ever gets them by name, and so needs no
// right to list or watch.
type Secrets struct {
	client kubernetes.Interface
	opts   SecretsOptions
	memo   *memo
}

// NewSecrets returns Secrets for a cluster.
func NewSecrets(client kubernetes.Interface, opts SecretsOptions) *Secrets {
	opts.TTL = cmp.Or(opts.TTL, DefaultSecretTTL)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	return &Secrets{client: client, opts: opts, memo: newMemo(5 * time.Second)}
}

// Named is one secret as a source for every pod.
func (s *Secrets) Named(namespace, name string) Source {
	return func(ctx context.Context, image string) ([]arch.Credential, error) {
		k, err := s.keyring(ctx, namespace, name)
		return k.lookUp(image), err
	}
}

// ForPods returns a resolver that replaces each request's PullSecrets by the logins
// in them that match the image. Pods with the same logins, or none, then share a
// cache entry. A missing secret is not fatal. On nil Secrets it only drops the names.
func (s *Secrets) ForPods(next arch.RegistryResolver) arch.RegistryResolver {
	return arch.ResolverFunc(func(ctx context.Context, req arch.Request) (arch.Resolution, error) {
		all, trouble := s.podKeyring(ctx, req)
		if ctx.Err() != nil && errors.Is(trouble, ctx.Err()) {
			return arch.Resolution{}, ctx.Err() // not known yet, which is no reason to go without
		}
		req.PullSecrets = nil
		res, err := next.Resolve(ctx, with(req, all.lookUp(req.Image)))
		if trouble != nil && refused(err) {
			return res, fmt.Errorf("%w; %s", err, trouble.Error())
		}
		return res, err
	})
}

func (s *Secrets) podKeyring(ctx context.Context, req arch.Request) (all keyring, trouble error) {
	if s == nil && len(req.PullSecrets) > 0 {
		return nil, errors.New("pull secrets cannot be read without a cluster")
	}
	for _, name := range req.PullSecrets[:min(len(req.PullSecrets), maxPullSecrets)] {
		k, err := s.keyring(ctx, cmp.Or(req.Namespace, metav1.NamespaceDefault), name)
		if all = append(all, k...); err != nil && (trouble == nil || errors.Is(err, ctx.Err())) {
			trouble = err
		}
	}
	return all, trouble
}

func (s *Secrets) keyring(ctx context.Context, namespace, name string) (keyring, error) {
	return s.memo.get(ctx, namespace+"/"+name, func(ctx context.Context, last fetched) fetched {
		var f fetched
		ttl := s.opts.TTL
		switch secret, err := s.client.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{}); {
		case err == nil:
			f.keyring, f.err = parseSecret(secret)
		case apierrors.IsNotFound(err):
			f.err, ttl = errors.New("it does not exist"), min(ttl, time.Second) // it may be a moment behind its pod
		case apierrors.IsForbidden(err):
			f.err = errors.New("kubemoor has no permission to get it")
		default:
			f.keyring, f.err = last.keyring, fmt.Errorf("the API server did not give it: %s", err.Error())
		}
		if f.err != nil {
			f.err = fmt.Errorf("pull secret %.64s/%.253s: %w", namespace, name, f.err)
			if last.err == nil {
				s.opts.Logger.Warn("a pull secret cannot be used", "error", f.err)
			}
		}
		f.expires = time.Now().Add(ttl)
		return f
	})
}

func parseSecret(secret *v1.Secret) (keyring, error) {
	key, ok := map[v1.SecretType]string{
		v1.SecretTypeDockerConfigJson: v1.DockerConfigJsonKey, v1.SecretTypeDockercfg: v1.DockerConfigKey,
	}[secret.Type]
	if !ok {
		return nil, fmt.Errorf("its type is not %s or %s", v1.SecretTypeDockerConfigJson, v1.SecretTypeDockercfg)
	}
	text, err := textfile.Read(bytes.NewReader(secret.Data[key]), maxConfigBytes)
	if err != nil {
		return nil, err
	}
	// A Secret's credential helpers are ignored: its author must not choose what runs here.
	var config dockerConfig
	if secret.Type == v1.SecretTypeDockercfg {
		err = unmarshal(text, &config.Auths)
	} else {
		err = unmarshal(text, &config)
	}
	if err != nil {
		return nil, err
	}
	return newKeyring(config.Auths)
}
