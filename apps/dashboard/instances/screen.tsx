import { lazy, type ReactNode, Suspense } from 'react';
import type { InstanceView } from '#libs/contract';
import { Empty, Loading } from '../parts/page';

const ScreenViewer = lazy(() => import('./screen-viewer'));

export function Screen({ instance }: Readonly<{ instance: InstanceView }>): ReactNode {
  if (instance.driver === 'sim') return <Empty title="No screen">A simulated instance boots nothing.</Empty>;
  if (instance.run === null)
    return <Empty title={`It is ${instance.state}`}>Its screen opens here as soon as it is on a host.</Empty>;
  if (instance.hardware?.version === 1)
    return <Empty title="No screen">It runs on hardware of version 1. Stop it and start it to give it a screen.</Empty>;
  return (
    <Suspense fallback={<Loading />}>
      <ScreenViewer id={instance.id} project={instance.project} />
    </Suspense>
  );
}
