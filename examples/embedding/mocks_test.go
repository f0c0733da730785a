package embedding

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/mock/gomock"

	"github.com/kubemoor/kubemoor/nanny"
	"github.com/kubemoor/kubemoor/nanny/nannymock"
	"github.com/kubemoor/kubemoor/nanny/nannytest"
)

// A mock suits a test in which the calls are the point: here, that nothing is written after a failed count.
func TestTheCallsWithTheMocks(t *testing.T) {
	client, down := nannymock.NewMockKubernetesClient(gomock.NewController(t)), errors.New("down")
	client.EXPECT().ContainerResources(gomock.Any()).Return(nannytest.Resources("memory=128Mi", ""), nil).AnyTimes()
	gomock.InOrder(
		client.EXPECT().CountNodes(gomock.Any()).Return(0, down),
		client.EXPECT().CountNodes(gomock.Any()).Return(80, nil),
		client.EXPECT().UpdateDeployment(gomock.Any(), gomock.Any()),
	)
	loop, err := nanny.NewLoop(client, twoSizes{}, nanny.Options{})
	require.NoError(t, err)
	_, err = loop.Step(t.Context())
	require.ErrorIs(t, err, down)
	_, err = loop.Step(t.Context())
	require.NoError(t, err)
}
