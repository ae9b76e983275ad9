import { X509Certificate } from 'node:crypto';
import { type Metrics, samplesBy } from './metrics';

/** In PEM. */
export type Tls = Readonly<{ cert: string; key: string; ca?: string }>;

const expirySecondsOf = (pem: string): number => Date.parse(new X509Certificate(pem).validTo) / 1000;

export function watchCertificates(metrics: Metrics, { cert, ca }: Tls): void {
  const expiries = samplesBy('certificate', {
    server: expirySecondsOf(cert),
    ...(ca && { authority: expirySecondsOf(ca) }),
  });
  metrics.gauge(
    'drover_certificate_expiry_timestamp_seconds',
    'When the certificate that this process shows expires, and its authority',
    () => expiries,
    ['certificate'],
  );
}
