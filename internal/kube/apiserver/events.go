package apiserver

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// Event is one thing to say about an object.
type Event struct {
	About                       v1.ObjectReference
	From, Type, Reason, Message string
	// Once makes a second event with the same object and reason do nothing.
	Once bool
}

// RecordEvent creates the event.
func RecordEvent(ctx context.Context, client kubernetes.Interface, e Event) error {
	id := string(e.About.UID) + e.Reason
	if !e.Once {
		id = rand.Text()
	}
	sum := sha256.Sum256([]byte(id))
	now := metav1.Now()
	name := fmt.Sprintf("%s.%x", strings.TrimRight(fmt.Sprintf("%.200s", e.About.Name), ".-"), sum[:8])
	_, err := client.CoreV1().Events(e.About.Namespace).Create(ctx, &v1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: e.About.Namespace, Name: name},
		InvolvedObject: e.About, Source: v1.EventSource{Component: e.From},
		Type: e.Type, Reason: e.Reason, Message: e.Message, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
