import { type Role, ROLES } from '#libs/domain';
import { Page, PageQuery } from '../shapes/common';
import { Accepts, Has, MayHave, Needs } from '../shapes/field';
import * as is from '../shapes/rules';
import { AsOf } from '../history/shapes';

const limit = is.orNull(is.count);
const priority = is.integer(0, 1_000_000);
const role = is.oneOf(ROLES);

/** A limit that is left out stays as it is, and null lifts one. */
export class QuotaRequest {
  @Accepts(limit, 'How many that are not destroyed') readonly instances?: number | null;
  @Accepts(limit, 'Their cores, running or not') readonly cores?: number | null;
  @Accepts(limit, 'Their memory') readonly memoryMiB?: number | null;
  @Accepts(limit, 'The full size of their disks') readonly diskMiB?: number | null;
  @Accepts(limit, 'How many backups, in all stores') readonly backups?: number | null;
}

export class AmountsView {
  @MayHave(is.count, 'Instances that are not destroyed') readonly instances?: number;
  @MayHave(is.count, 'Their cores, running or not') readonly cores?: number;
  @MayHave(is.count, 'Their memory') readonly memoryMiB?: number;
  @MayHave(is.count, 'The full size of their disks') readonly diskMiB?: number;
  @MayHave(is.count, 'Its backups, in all stores. In `used` it is left out while there are none')
  readonly backups?: number;
}

export class ChangeProjectRequest {
  @Accepts(is.shaped(QuotaRequest), 'The most that it may have') readonly quota?: QuotaRequest;
  @Accepts(is.constraints, 'For new units, key by key, unless their service says otherwise')
  readonly constraints?: string;
  @Accepts(priority, 'The highest priority that its members may ask for; 0 by default') readonly maxPriority?: number;
}

export class CreateProjectRequest extends ChangeProjectRequest {
  @Needs(is.name, 'Unique without regard to case') readonly name!: string;
}

export class ProjectView extends AsOf {
  @Has(is.anyText, 'Random, and never used again') readonly id!: string;
  @Has(is.anyText, 'Its name') readonly name!: string;
  @Has(is.shaped(AmountsView), 'The most that it may have. What is left out has no limit') readonly quota!: AmountsView;
  @Has(is.shaped(AmountsView), 'What counts against that') readonly used!: AmountsView;
  @Has(is.anyText, 'For new units') readonly constraints!: string;
  @Has(priority, 'The highest priority that its members may ask for') readonly maxPriority!: number;
  @Has(is.time, 'When it was created') readonly createdAt!: string;
}

export class ProjectList extends Page {
  @Has(is.listOf(is.shaped(ProjectView)), 'Oldest to newest') readonly items!: readonly ProjectView[];
}

export class ChangeUserRequest {
  @Accepts(is.text(1024), 'For people') readonly description?: string;
  @Accepts(is.flag, 'None of their tokens works meanwhile') readonly disabled?: boolean;
}

export class CreateUserRequest extends ChangeUserRequest {
  @Needs(is.name, 'Unique without regard to case') readonly name!: string;
}

export class UserView {
  @Has(is.anyText, 'Random, and never used again') readonly id!: string;
  @Has(is.anyText, 'Their name') readonly name!: string;
  @Has(is.anyText, 'For people') readonly description!: string;
  @Has(is.flag, 'None of their tokens works') readonly disabled!: boolean;
  @Has(is.time, 'When they were created') readonly createdAt!: string;
}

export class UserList extends Page {
  @Has(is.listOf(is.shaped(UserView)), 'Oldest to newest') readonly items!: readonly UserView[];
}

export class CreateTokenRequest {
  @Accepts(is.ref, "Whose it is; the caller's by default") readonly user?: string;
  @Needs(role, 'What it may do') readonly role!: Role;
  @Accepts(is.orNull(is.ref), "Needed for a member or a viewer. It confines an accountant, and is an admin's default")
  readonly project?: string | null;
  @Accepts(is.orNull(is.typedTime), 'When it stops working; never by default') readonly expiresAt?: string | null;
  @Accepts(is.text(1024), 'What it is for') readonly description?: string;
}

export class TicketRequest {
  @Needs(is.text(2048), 'Until it expires, anyone who has it can get the token') readonly ticket!: string;
}

export class TicketView extends TicketRequest {
  @Has(is.time, 'Five minutes after it was made') readonly expiresAt!: string;
}

export class RedeemedView {
  @Has(is.anyText, 'The token that the ticket was made with') readonly token!: string;
}

export class CallerView {
  @Has(is.anyText, 'Whose it is') readonly user!: string;
  @Has(role, 'What it may do') readonly role!: Role;
  @Has(is.orNull(is.anyText), 'Its project') readonly project!: string | null;
  @Has(is.orNull(is.time), 'When it stops working') readonly expiresAt!: string | null;
}

export class TokenView extends CallerView {
  @Has(is.anyText, 'No secret. The token starts with it') readonly id!: string;
  @Has(is.anyText, 'What it is for') readonly description!: string;
  @Has(is.flag, 'False after a restore. It then does not work until an admin confirms it') readonly confirmed!: boolean;
  @Has(is.time, 'When it was made') readonly createdAt!: string;
}

export class NatsAccess {
  @Has(is.anyText, 'Where NATS listens; several servers have commas between. `tls:` means TLS') readonly url!: string;
  @Has(is.anyText, 'The contents of a .creds file') readonly creds!: string;
  @MayHave(is.anyText, "The certificate authority to trust, if not the system's") readonly ca?: string;
}

export class NewTokenView extends TokenView {
  @MayHave(is.anyText, 'It is shown this once, and not to a retry') readonly token?: string;
  @MayHave(is.shaped(NatsAccess), 'For an accountant of all projects: a login that only reads the stream of events')
  readonly nats?: NatsAccess;
}

export class TokenListQuery extends PageQuery {
  @Accepts(is.flag, 'Only those that are confirmed, or only those that are not') readonly confirmed?: boolean;
}

export class TokenList extends Page {
  @Has(is.listOf(is.shaped(TokenView)), 'Oldest to newest, expired ones too') readonly items!: readonly TokenView[];
}
