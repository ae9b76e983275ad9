import { Metrics } from './metrics';

test('a gauge of many samples has each once, under one heading', async () => {
  const metrics = new Metrics();
  const names = Array.from({ length: 2500 }, (_, index) => `p${index}`);
  metrics.gauge('used', 'Used', () => names.map((project, index) => [{ project }, index]), ['project']);
  metrics.gauge('none', 'None', () => [], ['project']);
  metrics.gauge('up', 'Up', () => true);
  expect((await metrics.render()).split('\n').filter(Boolean)).toEqual([
    ...['# HELP used Used', '# TYPE used gauge', ...names.map((name, index) => `used{project="${name}"} ${index}`)],
    ...['# HELP none None', '# TYPE none gauge', '# HELP up Up', '# TYPE up gauge', 'up 1'],
  ]);
});
